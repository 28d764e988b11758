terraform {
  required_providers {
    system = { source = "terraform.local/tfsystem/system" }
  }
}

variable "servers" {
  type = list(string)
}

variable "release" {
  description = "Names releases/app-RELEASE.tar.gz, whose bin/serve answers on port 8080."
  type        = string
}

variable "patience" {
  description = "How long each step on a server may take, the health check included."
  default     = "1m"
}

provider "system" {
  sudo   = true
  groups = { web = var.servers }
}

resource "system_user" "app" {
  hosts  = ["@web"]
  name   = "app"
  system = true
  shell  = "/usr/sbin/nologin"
}

resource "system_dir" "app" {
  hosts = ["@web"]
  path  = "/opt/app"
  mode  = "0755"
}

resource "system_file" "unit" {
  hosts = ["@web"]
  path  = "/etc/systemd/system/app.service"

  content = provider::system::systemd_unit({
    Unit    = { Description = "The web application" }
    Service = { User = system_user.app.name, ExecStart = "${system_dir.app.path}/current/bin/serve" }
    Install = { WantedBy = "multi-user.target" }
  })
}

# A release goes to all servers at once, beside the one in use. That one is deleted when no server runs it any more.
resource "system_archive" "release" {
  hosts  = ["@web"]
  source = "${path.module}/releases/app-${var.release}.tar.gz"
  path   = "${system_dir.app.path}/${var.release}"

  lifecycle {
    create_before_destroy = true
  }
}

# The switch is what rolls. The load balancer is to pass over a server that has /run/app.drain.
resource "system_link" "current" {
  hosts   = ["@web"]
  path    = "${system_dir.app.path}/current"
  target  = system_archive.release.path
  timeout = var.patience

  rollout = {
    batch    = "25%"
    before   = "touch /run/app.drain"
    activate = "[ $TFSYSTEM_ACTION = remove ] || systemctl restart app"
    check    = "[ $TFSYSTEM_ACTION = remove ] || curl -fsS http://$(hostname):8080/health"
    after    = "rm /run/app.drain"
  }

  depends_on = [system_file.unit]
}

resource "system_service" "app" {
  hosts      = ["@web"]
  name       = "app"
  state      = "running"
  enabled    = true
  restart_on = [system_file.unit.revision]
  on_destroy = "remove" # The rollout started it, so by default a destroy would leave it running.
  depends_on = [system_link.current]
}
