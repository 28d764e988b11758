data "system_systemd_unit" "app" {
  sections = {
    Unit = { Description = "The app", After = ["network.target", "postgresql.service"] }
    Service = {
      ExecStart   = [["/opt/app/bin/serve", "--banner", "100% $free"]] # Literal arguments
      ExecReload  = "/bin/kill -HUP $MAINPID"                          # systemd's syntax
      Environment = { GREETING = "hello world", PORT = 8080 }
    }
    Install = { WantedBy = "multi-user.target" }
  }
}

resource "system_file" "unit" {
  host    = "web1"
  path    = "/etc/systemd/system/app.service"
  content = data.system_systemd_unit.app.content
}

resource "system_service" "app" {
  host       = "web1"
  name       = "app"
  state      = "running"
  enabled    = true
  restart_on = [system_file.unit.revision]
}
