resource "system_file" "sample_copy" {
  path            = "/srv/copyNNN"
  remote_source   = "/etc/passwd"
  only_if_missing = true
  mode            = "go-r"
}

resource "system_dir" "sample_enforced" {
  path              = "/srv/enforcedNNN"
  owner             = "plain"
  enforce_ownership = true
  exclude           = ["*.log"]
}

resource "system_archive" "sample_part" {
  path          = "/srv/NNN/part"
  remote_source = system_file.zip.path
  include       = ["app"]
  exclude       = ["*.log"]
  file_mode     = "go-w"
  dir_mode      = "750"
}

data "system_dir" "sample_search" {
  path        = "/etc/ssh"
  recursive   = true
  patterns    = ["*.pub"]
  type        = "file"
  older_than  = "1m"
  larger_than = 1
}
