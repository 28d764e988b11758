import {
  to = system_selinux_port.ssh
  id = "sudo=true web1:tcp:2222"
}
