# Replaces the setting, or else adds it ahead of the files and blocks that could override it.
resource "system_file_line" "root_login" {
  host     = "web1"
  path     = "/etc/ssh/sshd_config"
  line     = "PermitRootLogin no"
  match    = "(?i)^PermitRootLogin\\s"
  before   = "^(Include|Match) "
  validate = "sshd -t -f %s"
}

resource "system_file_line" "old_database" {
  hosts  = ["web1", "web2"]
  path   = "/etc/hosts"
  match  = "\\sdb0\\.internal$"
  ensure = "absent"
}

# Changes the port and keeps the address. A file with no such line stays as it is.
resource "system_file_line" "listen" {
  host     = "web1"
  path     = "/etc/app.conf"
  match    = "^(listen \\S+):\\d+$"
  line     = "\\1:8080"
  backrefs = true
}
