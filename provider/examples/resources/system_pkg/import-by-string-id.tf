import {
  to = system_pkg.nginx
  id = "web1:nginx" # HOST:[MANAGER:]NAME[,NAME...]
}
