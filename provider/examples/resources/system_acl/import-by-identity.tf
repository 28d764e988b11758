import {
  to = system_acl.logs
  identity = {
    host = "web1"
    path = "/var/log/nginx"
  }
}
