import {
  to = system_file_block.backups
  identity = {
    host = "web1"
    path = "/etc/ssh/sshd_config"
    name = "backups"
  }
}
