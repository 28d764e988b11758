data "system_dir" "sites" {
  host = "web1"
  path = "/etc/nginx/sites-enabled"
}

output "enabled_sites" {
  value = data.system_dir.sites.entries
}
