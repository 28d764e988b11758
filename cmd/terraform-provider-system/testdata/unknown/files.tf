resource "system_file" "sample" {
  path     = "/srv/NNN/file"
  parents  = true
  content  = "text\n"
  ensure   = "present"
  mode     = "640"
  owner    = "plain"
  group    = "plain"
  validate = "test -s %s"
}

resource "system_file" "sample_bytes" {
  hosts          = ["web"]
  path           = "/srv/fileNNN"
  content_base64 = "/wA="
  uid            = 4242
  gid            = 4242
  on_destroy     = "remove"
}

resource "system_file" "sample_source" {
  path   = "/srv/fileNNN"
  source = "versions.tf"
}

resource "system_file" "sample_write_only" {
  path               = "/srv/fileNNN"
  content_wo         = "secret"
  content_wo_version = 1
}

resource "system_file_line" "sample" {
  path     = "/srv/linesNNN"
  line     = "key = NNN"
  match    = "^key ="
  after    = "^#"
  ensure   = "present"
  create   = true
  validate = "test -f %s"
}

resource "system_dir" "sample" {
  path      = "/srv/NNN/dir"
  parents   = true
  ensure    = "present"
  mode      = "750"
  owner     = "plain"
  gid       = 4242
  recursive = true
}

data "system_file" "sample" {
  path = "/etc/passwd"
}

data "system_dir" "sample" {
  path = "/etc/ssh"
}

resource "system_file" "sample_fleet" {
  hosts           = ["web"]
  path            = "/srv/fileNNN"
  content_by_host = { web = "text" }
  rollout         = { batch = 1, pause = "1s", max_failures = 0, before = "true", activate = "true", check = "true", after = "true" }
}
