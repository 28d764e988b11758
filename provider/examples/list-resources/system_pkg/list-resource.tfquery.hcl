list "system_pkg" "asked_for" {
  provider = system
  limit    = 1000

  config {
    host   = "web1"
    manual = true
  }
}
