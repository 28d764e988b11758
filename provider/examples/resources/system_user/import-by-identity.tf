import {
  to = system_user.app
  identity = {
    host = "web1"
    name = "app"
  }
}
