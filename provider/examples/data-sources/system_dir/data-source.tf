data "system_dir" "sites" {
  host = "web1"
  path = "/etc/nginx/sites-enabled"
}

output "enabled_sites" {
  value = data.system_dir.sites.entries
}

data "system_dir" "old_logs" {
  host       = "web1"
  path       = "/var/log/app"
  recursive  = true
  type       = "file"
  patterns   = ["*.log", "*.gz"]
  older_than = "30d"
}
