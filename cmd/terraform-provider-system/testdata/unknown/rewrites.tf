resource "system_file_replace" "sample" {
  path     = "/etc/shells"
  match    = "^(absentNNN) "
  replace  = "\\1-renamed "
  after    = "^#"
  before   = "bash"
  validate = "test -f %s"
}

resource "system_ini" "sample" {
  path      = "/srv/iniNNN"
  section   = "main"
  values    = { key = "NNN" }
  separator = "="
  create    = true
  validate  = "test -f %s"
}

resource "system_acl" "sample" {
  path    = "/mnt"
  entries = ["user:7NNN:r-x"]
  default = true
  ensure  = "present"
}
