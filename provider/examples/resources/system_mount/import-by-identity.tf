import {
  to = system_mount.data
  identity = {
    host = "web1"
    path = "/srv/data"
  }
}
