resource "system_service" "sample" {
  name       = "getty@sampleNNN"
  state      = "stopped"
  enabled    = false
  masked     = false
  restart_on = ["one"]
  reload_on  = ["two"]
}

data "system_service" "sample" {
  name = "systemd-journald"
}

data "system_systemd_unit" "sample" {
  sections = { Service = { ExecStart = [["/bin/echo", "NNN"]] } }
}
