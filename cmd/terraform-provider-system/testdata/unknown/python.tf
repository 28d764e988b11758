resource "system_python_pkg" "sample" {
  name       = "sample"
  version    = "1.0"
  ensure     = "absent"
  manager    = "pip"
  virtualenv = "/srv/venvNNN"
  index_url  = "file:///srv/index"
  find_links = ["/srv/wheels"]
}

resource "system_python_pkg" "sample_names" {
  hosts      = ["web"]
  names      = ["one", "two[more]"]
  ensure     = "absent"
  virtualenv = "/srv/venvNNN"
}
