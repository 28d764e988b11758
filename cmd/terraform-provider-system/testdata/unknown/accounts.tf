resource "system_user" "sample" {
  name        = "userNNN"
  ensure      = "present"
  system      = true
  uid         = "5NNN"
  group       = "plain"
  home        = "/srv/homeNNN"
  create_home = false
  remove_home = true
  shell       = "/bin/sh"
  comment     = "Sample"
}

resource "system_user" "sample_groups" {
  name             = "userNNN"
  uid              = "5NNN"
  create_home      = false
  groups           = ["users"]
  exclusive_groups = true
}

resource "system_user" "sample_password" {
  name                     = "userNNN"
  uid                      = "5NNN"
  create_home              = false
  password_hash_wo         = "*"
  password_hash_wo_version = 1
  locked                   = false
}

resource "system_group" "sample" {
  name              = "groupNNN"
  ensure            = "present"
  system            = true
  members           = ["plain"]
  exclusive_members = true
}

data "system_user" "sample" {
  name = "plain"
}

data "system_user" "sample_by_id" {
  uid = 0
}

data "system_group" "sample" {
  name = "plain"
}

data "system_group" "sample_by_id" {
  gid = 0
}
