import {
  to = system_pkg.nginx
  identity = {
    host = "web1"
    name = "nginx"
  }
}
