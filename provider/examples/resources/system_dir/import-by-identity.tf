import {
  to = system_dir.uploads
  identity = {
    host = "web1"
    path = "/srv/app/uploads"
  }
}
