list "system_file" "nginx" {
  provider = system

  config {
    host    = "web1"
    path    = "/etc/nginx"
    pattern = "*.conf"
  }
}
