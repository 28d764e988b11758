import {
  to = system_timezone.db
  identity = {
    host = "db1"
  }
}
