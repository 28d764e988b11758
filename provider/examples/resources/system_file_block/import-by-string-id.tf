import {
  to = system_file_block.backups
  id = "web1:/etc/ssh/sshd_config:backups" # HOST:PATH:NAME
}
