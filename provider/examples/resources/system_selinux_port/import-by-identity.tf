import {
  to = system_selinux_port.ssh
  identity = {
    host = "web1"
    port = "2222"
  }
}
