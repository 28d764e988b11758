list "system_group" "teams" {
  provider = system

  config {
    host    = "web1"
    pattern = "team-*"
  }
}
