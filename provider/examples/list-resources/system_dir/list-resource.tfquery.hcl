list "system_dir" "sites" {
  provider = system

  config {
    host      = "web1"
    path      = "/srv"
    max_depth = 1
  }
}
