resource "system_pkg" "sample" {
  name               = "bash"
  version_constraint = ">= 1"
  manager            = "apt"
  allow_removals     = ["unknownNNN"]
}

resource "system_pkg" "sample_names" {
  names   = ["unknownNNN"]
  version = "1.0"
  ensure  = "absent"
}

data "system_pkg" "sample" {
  name    = "bash"
  manager = "apt"
}

data "system_pkg_search" "sample" {
  pattern = "bas?"
  manager = "apt"
}

resource "system_pkg_repo" "sample" {
  name       = "repoNNN"
  manager    = "apt"
  url        = "copy:/srv/repoNNN"
  key        = "/etc/hostname"
  suites     = ["stable"]
  components = ["main"]
  options    = { enabled = "no" }
  verify     = false
}
