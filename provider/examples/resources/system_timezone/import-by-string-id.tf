import {
  to = system_timezone.db
  id = "db1:timezone"
}
