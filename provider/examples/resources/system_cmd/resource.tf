resource "system_file" "aliases" {
  hosts   = ["mail1", "mail2"]
  path    = "/etc/aliases"
  content = "postmaster: root\nroot: ops@example.com\n"
}

# Runs again on each host where the file changes.
resource "system_cmd" "newaliases" {
  hosts    = system_file.aliases.hosts
  argv     = ["newaliases"]
  triggers = [system_file.aliases.revision]
}

resource "system_cmd" "dhparam" {
  host            = "web1"
  command         = "openssl dhparam -out /etc/ssl/dhparam.pem 2048"
  creates         = "/etc/ssl/dhparam.pem"
  destroy_command = "rm -f /etc/ssl/dhparam.pem"
  timeout         = "10m"
}
