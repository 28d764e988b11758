import {
  to = system_selinux_boolean.proxy
  id = "web1:httpd_can_network_connect"
}
