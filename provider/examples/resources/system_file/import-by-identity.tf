import {
  to = system_file.sudoers
  identity = {
    host = "web1"
    path = "/etc/sudoers.d/deploy"
  }
}
