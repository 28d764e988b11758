import {
  to = system_file_line.root_login
  id = "web1:/etc/ssh/sshd_config:PermitRootLogin no" # HOST:PATH:LINE
}
