list "system_service" "running" {
  provider = system

  config {
    host    = "web1"
    state   = "running"
    enabled = true
  }
}
