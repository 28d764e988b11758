# In the crontab of the user app. The % needs no backslash.
resource "system_cron" "backup" {
  host     = "db1"
  sudo     = true
  name     = "backup"
  user     = "app"
  schedule = "30 2 * * mon-fri"
  command  = "pg_dump app >/srv/backup/app-$(date +%F).sql"
  env      = { PGHOST = "/run/postgresql" }
}

# In /etc/cron.d/cleanup, as root.
resource "system_cron" "cleanup" {
  hosts    = ["web1", "web2"]
  sudo     = true
  name     = "old uploads"
  file     = "cleanup"
  schedule = "@daily"
  command  = "find /srv/uploads -type f -mtime +30 -delete"
}
