import {
  to = system_user.app
  id = "web1:app" # HOST:NAME
}
