import {
  to = system_link.current
  identity = {
    host = "web1"
    path = "/srv/app/current"
  }
}
