import {
  to = system_git.app
  identity = {
    host = "web1"
    path = "/srv/app"
  }
}
