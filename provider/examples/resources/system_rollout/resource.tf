resource "system_file" "config" {
  hosts    = ["@web"]
  deferred = true
  path     = "/etc/app.conf"
  content  = "workers = 8\n"
}

resource "system_service" "app" {
  hosts      = ["@web"]
  deferred   = true
  name       = "app"
  state      = "running"
  restart_on = [system_file.config.revision]
}

resource "system_rollout" "release" {
  hosts   = ["@web"]
  changes = [system_file.config.revision, system_service.app.revision]
  batch   = "25%"
  check   = "curl -fsS http://localhost:8080/health"

  hook_host = "lb"
  before    = "drain \"$TFSYSTEM_HOST\""
  after     = "undrain \"$TFSYSTEM_HOST\""
}
