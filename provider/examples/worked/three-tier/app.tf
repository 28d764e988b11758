# A retired host leaves the load balancer first, since all here depends on that.
resource "system_user" "shop" {
  hosts      = ["@app"]
  name       = "shop"
  system     = true
  depends_on = [system_service.haproxy]
}

resource "system_pkg" "client" {
  hosts      = ["@app"]
  name       = "postgresql-client"
  depends_on = [system_service.haproxy]
}

resource "system_dir" "code" {
  hosts      = ["@app"]
  deferred   = true
  path       = "/opt/shop"
  source     = "${path.module}/releases/${var.release}"
  depends_on = [system_pkg.client]
}

resource "system_file" "settings" {
  hosts    = ["@app"]
  deferred = true
  path     = "/etc/shop.env"
  content  = "PGHOST=${var.addresses.db}\nPGDATABASE=shop\nPGUSER=${local.db_user}\n"

  depends_on = [system_service.haproxy]
}

resource "system_file" "secret" {
  hosts              = ["@app"]
  deferred           = true
  path               = "/etc/shop.secret"
  content_wo         = "PGPASSWORD=${var.db_password}\n"
  content_wo_version = var.db_password_version
  depends_on         = [system_cmd.db_user, system_service.haproxy]
}

resource "system_file" "unit" {
  hosts    = ["@app"]
  deferred = true
  path     = "/etc/systemd/system/shop.service"

  content = provider::system::systemd_unit({
    Service = {
      User            = system_user.shop.name
      EnvironmentFile = [system_file.settings.path, system_file.secret.path]
      ExecStart       = "${system_dir.code.path}/serve"
    }
    Install = { WantedBy = "multi-user.target" }
  })
}

locals {
  release = [system_dir.code.revision, system_file.settings.revision, system_file.secret.revision, system_file.unit.revision]
}

resource "system_service" "shop" {
  hosts      = ["@app"]
  deferred   = true
  name       = "shop"
  state      = "running"
  enabled    = true
  restart_on = local.release
}

resource "system_pkg_upgrade" "patches" {
  hosts    = ["@app"]
  deferred = true
}

resource "system_reboot" "patches" {
  hosts    = ["@app"]
  deferred = true
  triggers = [system_pkg_upgrade.patches.revision]
  only_if  = "test -e /run/reboot-required"
}

resource "system_rollout" "app" {
  hosts   = ["@app"]
  changes = concat(local.release, [system_service.shop.revision, system_pkg_upgrade.patches.revision, system_reboot.patches.revision])
  check   = "curl -fsS http://$(hostname):8080/"
  timeout = var.patience

  hook_host = "lb"
  before    = "${system_file.set_server.path} \"$TFSYSTEM_HOST\" maint"
  after     = "${system_file.set_server.path} \"$TFSYSTEM_HOST\" ready"
}
