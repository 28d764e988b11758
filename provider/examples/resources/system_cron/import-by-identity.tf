import {
  to = system_cron.backup
  identity = {
    host = "db1"
    user = "app"
    name = "backup"
  }
}
