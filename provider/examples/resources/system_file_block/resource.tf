resource "system_file_block" "backups" {
  host     = "web1"
  path     = "/etc/ssh/sshd_config"
  name     = "backups"
  validate = "sshd -t -f %s"
  content  = <<-EOT
    Match User backup
      ForceCommand internal-sftp
  EOT
}

resource "system_file_block" "banner" {
  hosts   = ["web1", "web2"]
  path    = "/var/www/html/index.html"
  name    = "banner"
  comment = "<!-- %s -->"
  after   = "<body>"
  content = "<p>Down for maintenance on Sunday.</p>"
}

# Takes over the block that Ansible's blockinfile has left with its default markers.
resource "system_file_block" "peers" {
  host    = "web1"
  path    = "/etc/hosts"
  name    = "peers"
  marker  = "# {mark} ANSIBLE MANAGED BLOCK"
  content = "10.0.0.2 web2"
}
