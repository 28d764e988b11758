import {
  to = system_authorized_keys.admin
  id = "web1:admin" # HOST:USER
}
