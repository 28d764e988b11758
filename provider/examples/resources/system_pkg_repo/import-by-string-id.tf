import {
  to = system_pkg_repo.nginx
  id = "web1:nginx"
}
