# The host's kernel settings are read-only, so this asks for the value that it has.
resource "system_sysctl" "sample" {
  name  = "kernel.ostype"
  value = "Linux"
}

resource "system_hostname" "sample" {
  name = "web"
}

resource "system_hostname" "sample_by_host" {
  name_by_host = { web = "web" }
}

resource "system_reboot" "sample" {
  host     = "spare"
  triggers = "one"
}

resource "system_reboot" "sample_fleet" {
  hosts = []
}

resource "system_alternative" "sample" {
  name = "pager"
  path = "/bin/more"
}

resource "system_rollout" "sample" {
  changes = []
  batch   = "50%"
}
