resource "system_dir" "sample_source" {
  path      = "/srv/treeNNN"
  source    = "/etc/skel"
  purge     = true
  file_mode = "640"
  dir_mode  = "750"
}

resource "system_file" "zip" {
  path           = "/srv/app.zip"
  content_base64 = "UEsDBBQAAAAAAE5fml16em/tAwAAAAMAAAAHAAAAYXBwL3J1bmhpClBLAQIUAxQAAAAAAE5fml16em/tAwAAAAMAAAAHAAAAAAAAAAAAAACAAQAAAABhcHAvcnVuUEsFBgAAAAABAAEANQAAACgAAAAAAA=="
}

resource "system_archive" "sample" {
  path             = "/srv/NNN/unpacked"
  remote_source    = system_file.zip.path
  strip_components = 1
  owner            = "plain"
  group            = "plain"
}
