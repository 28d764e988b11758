resource "system_dir" "uploads" {
  host    = "web1"
  path    = "/srv/app/uploads"
  owner   = "www-data"
  group   = "www-data"
  mode    = "0750"
  parents = true
}

resource "system_dir" "old_cache" {
  hosts     = ["web1", "web2"]
  path      = "/var/cache/app-v1"
  ensure    = "absent"
  recursive = true
}
