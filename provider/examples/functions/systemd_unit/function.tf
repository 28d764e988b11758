resource "system_file" "override" {
  host    = "web1"
  path    = "/etc/systemd/system/app.service.d/override.conf"
  parents = true
  content = provider::system::systemd_unit({
    Service = {
      ExecStart   = ["", ["/opt/app/bin/serve", "--workers", 8]] # "" drops the unit's own command.
      LimitNOFILE = 65536
    }
  })
}
