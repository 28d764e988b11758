terraform {
  required_providers {
    system = { source = "terraform.local/tfsystem/system" }
  }
}

variable "servers" {
  description = "New Debian or Ubuntu servers, which let root in with your key."
  type        = list(string)
}

variable "admin_keys" {
  description = "The public keys that may log in as admin. Yours must be among them."
  type        = list(string)
}

provider "system" {
  sudo   = true
  groups = { servers = var.servers }

  ssh = {
    user      = "admin"
    fallbacks = [{ user = "root" }] # until a server is hardened
  }
}

# The account is how Terraform gets in, so a destroy leaves it.
resource "system_user" "admin" {
  hosts      = ["@servers"]
  name       = "admin"
  shell      = "/bin/bash"
  on_destroy = "keep"
}

resource "system_pkg" "sudo" {
  hosts      = ["@servers"]
  name       = "sudo"
  on_destroy = "keep"
}

resource "system_file" "sudoers" {
  hosts      = ["@servers"]
  path       = "/etc/sudoers.d/admin"
  content    = "${system_user.admin.name} ALL=(ALL:ALL) NOPASSWD: ALL\n"
  mode       = "0440"
  validate   = "visudo -cf %s"
  on_destroy = "keep"
  depends_on = [system_pkg.sudo]
}

# The keys come after sudo: once admin can log in, the fallback is no longer tried.
resource "system_authorized_keys" "admin" {
  hosts      = ["@servers"]
  user       = system_user.admin.name
  keys       = var.admin_keys
  exclusive  = true
  on_destroy = "keep"
  depends_on = [system_file.sudoers]
}

# In sshd the first value wins, so this file sorts before that of cloud-init.
resource "system_file" "sshd" {
  hosts    = ["@servers"]
  path     = "/etc/ssh/sshd_config.d/10-hardening.conf"
  mode     = "0644"
  validate = "sshd -t -f %s"

  content = <<-EOT
    PermitRootLogin no
    PasswordAuthentication no
    KbdInteractiveAuthentication no
    X11Forwarding no
  EOT

  # Unlike a service's reload_on, this also runs when the file is removed.
  rollout = {
    batch    = "100%"
    activate = "systemctl reload ssh"
    check    = "systemctl is-active ssh"
  }

  depends_on = [system_authorized_keys.admin]
}
