import {
  to = system_pkg_repo.nginx
  identity = {
    host = "web1"
    name = "nginx"
  }
}
