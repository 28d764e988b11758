# A release from this machine. Another one changes only the files that differ.
resource "system_archive" "app" {
  hosts            = ["web1", "web2"]
  sudo             = true
  source           = "dist/app-1.4.2.tar.gz"
  path             = "/opt/app"
  strip_components = 1
  owner            = "app"
  group            = "app"
}

# An archive that is on the host already, into a directory that holds other things too.
resource "system_archive" "tool" {
  host          = "web1"
  sudo          = true
  remote_source = "/var/cache/tool.zip"
  path          = "/usr/local/bin"
}
