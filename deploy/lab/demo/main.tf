terraform {
  required_providers {
    system = { source = "terraform.local/tfsystem/system" }
  }
}

# The demo's hosts share this machine's disk, so each keeps to a home of its own.
variable "homes" { type = map(string) }

provider "system" {
  ssh    = { config_file = "ssh_config", known_hosts_file = "known_hosts" }
  groups = { web = keys(var.homes) }
}

# One resource can cover a whole group of hosts...
resource "system_file" "motd" {
  hosts   = ["@web"]
  path    = abspath("motd")
  content = "Managed by Terraform.\n"
  mode    = "0644"
}

# ...or each host can have its own.
resource "system_dir" "app" {
  for_each  = var.homes
  host      = each.key
  path      = "${each.value}/app"
  mode      = "0750"
  recursive = true
}

resource "system_file_line" "name" {
  for_each = var.homes
  host     = each.key
  path     = "${system_dir.app[each.key].path}/app.conf"
  line     = "server_name = ${each.key}"
  match    = "^server_name ="
  create   = true
}

# A command runs once, and again when its triggers change.
resource "system_cmd" "report" {
  hosts    = ["@web"]
  command  = "cat ~/app/app.conf"
  triggers = [for line in system_file_line.name : line.revision]
}

output "reports" {
  value = { for host, result in system_cmd.report.by_host : host => trimspace(result.stdout) }
}
