resource "system_user" "admin" {
  host = "web1"
  name = "admin"
}

resource "system_authorized_keys" "admin" {
  host      = "web1"
  user      = system_user.admin.name
  exclusive = true
  keys = [
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB ada@laptop",
    "restrict,from=\"10.0.0.0/8\" ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC ci",
  ]
}
