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

# A copy of a local tree, and nothing else.
resource "system_dir" "site" {
  hosts     = ["web1", "web2"]
  sudo      = true
  path      = "/var/www/site"
  source    = "${path.module}/site"
  purge     = true
  group     = "www-data"
  file_mode = "0640"
}

# All that is in it belongs to the application, whoever put it there.
resource "system_dir" "data" {
  hosts             = ["web1", "web2"]
  sudo              = true
  path              = "/var/lib/app"
  owner             = "www-data"
  enforce_ownership = true
  file_mode         = "go-w"
  exclude           = ["lost+found"]
}
