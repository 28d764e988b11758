import {
  to = system_selinux_boolean.proxy
  identity = {
    host = "web1"
    name = "httpd_can_network_connect"
  }
}
