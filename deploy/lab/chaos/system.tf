# The costly kinds. Each round moves a package to another version, replaces an account by a new one, restarts a
# service for a new file, replaces a tree, and rolls a file out. A module has the parts that its variables name it for.

variable "package" { type = map(string) }
variable "account" { type = set(string) }
variable "service" { type = set(string) }
variable "tree" { type = set(string) }
variable "rollout" { type = map(number) }

resource "system_pkg" "package" {
  for_each = var.package
  hosts    = var.hosts
  name     = each.key
  version  = each.value
}

resource "system_group" "group" {
  for_each = var.account
  hosts    = var.hosts
  name     = each.key
}

resource "system_user" "user" {
  for_each    = var.account
  hosts       = var.hosts
  name        = each.key
  group       = system_group.group[each.key].name
  groups      = ["crew"]
  create_home = false
}

resource "system_file" "config" {
  for_each = var.service
  hosts    = var.hosts
  path     = "/srv/configs/${each.key}"
  content  = "${var.round}\n"
}

resource "system_service" "service" {
  for_each   = var.service
  hosts      = var.hosts
  name       = "app@${each.key}"
  state      = "running"
  restart_on = [system_file.config[each.key].revision]
}

resource "system_dir" "tree" {
  for_each  = var.tree
  hosts     = var.hosts
  path      = "/srv/trees/${each.key}"
  source    = "${path.module}/tree"
  file_mode = "0640"
}

resource "system_file" "release" {
  for_each = var.rollout
  hosts    = var.hosts
  path     = "/srv/releases/${each.key}"
  content  = "${var.round}\n"
  rollout = merge({ batch = each.value }, {
    for step in ["before", "activate", "check", "after"] : step => <<-SCRIPT
      read host </etc/hostname
      read release </srv/releases/${each.key} || release=0
      echo "${each.key} ${var.round} $host ${step} $release" >>/srv/rollouts.log
    SCRIPT
  })
}
