import {
  to = system_selinux_boolean.proxy
  id = "sudo=true web1:httpd_can_network_connect"
}
