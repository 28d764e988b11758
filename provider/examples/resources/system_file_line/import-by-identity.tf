import {
  to = system_file_line.root_login
  identity = {
    host = "web1"
    path = "/etc/ssh/sshd_config"
    line = "PermitRootLogin no"
  }
}
