import {
  to = system_cron.backup
  id = "db1:app:backup" # HOST:USER:NAME, or HOST:NAME if the resource sets no user
}
