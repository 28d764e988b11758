import {
  to = system_authorized_keys.admin
  identity = {
    host = "web1"
    user = "admin"
  }
}
