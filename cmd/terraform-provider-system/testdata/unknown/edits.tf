resource "system_file_block" "sample" {
  path     = "/srv/blocksNNN"
  name     = "block"
  content  = "key = NNN\n"
  comment  = ";"
  after    = "^#"
  ensure   = "present"
  create   = true
  validate = "test -f %s"
}

resource "system_link" "sample" {
  path   = "/srv/linkNNN"
  target = "elsewhere"
  ensure = "present"
}

resource "system_authorized_keys" "sample" {
  user      = "plain"
  keys      = ["ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB sample"]
  path      = "/srv/keysNNN"
  exclusive = false
  ensure    = "present"
}

# The host has no server to fetch from.
resource "system_download" "sample" {
  url    = "http://127.0.0.1:1/NNN"
  path   = "/srv/downloadNNN"
  sha256 = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
  mode   = "640"
  ensure = "absent"
}
