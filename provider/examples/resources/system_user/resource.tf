# A service's account, and a directory in its home.
resource "system_user" "app" {
  host        = "web1"
  name        = "app"
  system      = true
  home        = "/var/lib/app"
  create_home = true
  shell       = "/usr/sbin/nologin"
}

resource "system_dir" "cache" {
  host  = "web1"
  path  = "${system_user.app.home}/cache"
  owner = system_user.app.name
  group = system_user.app.group
}

variable "oncall_password_hash" {
  type      = string
  ephemeral = true
}

# The same account on several hosts.
resource "system_user" "oncall" {
  hosts                    = ["web1", "web2"]
  name                     = "oncall"
  uid                      = 2001
  groups                   = ["adm", "sudo"]
  exclusive_groups         = true
  shell                    = "/bin/bash"
  password_hash_wo         = var.oncall_password_hash
  password_hash_wo_version = 1
}
