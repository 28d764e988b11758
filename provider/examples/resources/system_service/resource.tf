resource "system_file" "nginx_conf" {
  hosts  = ["web1", "web2"]
  path   = "/etc/nginx/nginx.conf"
  source = "${path.module}/nginx.conf"
}

resource "system_service" "nginx" {
  hosts     = ["web1", "web2"]
  name      = "nginx"
  state     = "running"
  enabled   = true
  reload_on = [system_file.nginx_conf.revision]
}

resource "system_service" "no_daily_apt" {
  host   = "web1"
  name   = "apt-daily.timer"
  state  = "stopped"
  masked = true
}

# In the account's own systemd, which then runs from boot and without a login.
resource "system_service" "syncthing" {
  host    = "web1"
  sudo    = true
  user    = "ann"
  name    = "syncthing"
  state   = "running"
  enabled = true
}
