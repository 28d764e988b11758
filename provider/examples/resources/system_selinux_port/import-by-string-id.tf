import {
  to = system_selinux_port.ssh
  id = "web1:tcp:2222"
}
