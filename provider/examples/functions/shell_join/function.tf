locals {
  archive = ["tar", "-cf", "-", "/srv/app/Annual Reports", "/etc/app"]
}

resource "system_cmd" "backup" {
  host    = "web1"
  command = "${provider::system::shell_join(local.archive)} >/var/backups/app.tar"
}
