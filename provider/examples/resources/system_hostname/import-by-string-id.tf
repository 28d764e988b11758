import {
  to = system_hostname.db
  id = "db1:hostname"
}
