import {
  to = system_hostname.db
  identity = {
    host = "db1"
  }
}
