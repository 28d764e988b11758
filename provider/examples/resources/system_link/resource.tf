# Readers see the old release or the new one.
resource "system_link" "current" {
  host   = "web1"
  path   = "/srv/app/current"
  target = "releases/1.4.2"
}

resource "system_link" "default_site" {
  hosts  = ["web1", "web2"]
  path   = "/etc/nginx/sites-enabled/default"
  ensure = "absent"
}
