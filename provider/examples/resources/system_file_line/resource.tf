# Replaces the setting, commented out or not, or else adds it ahead of any Match block.
resource "system_file_line" "root_login" {
  host     = "web1"
  path     = "/etc/ssh/sshd_config"
  line     = "PermitRootLogin no"
  match    = "^#?PermitRootLogin "
  before   = "^Match "
  validate = "sshd -t -f %s"
}

resource "system_file_line" "old_database" {
  hosts  = ["web1", "web2"]
  path   = "/etc/hosts"
  match  = "\\sdb0\\.internal$"
  ensure = "absent"
}
