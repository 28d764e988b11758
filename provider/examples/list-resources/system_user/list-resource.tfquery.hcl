list "system_user" "people" {
  provider = system

  config {
    hosts  = ["web1", "web2"]
    system = false
  }
}
