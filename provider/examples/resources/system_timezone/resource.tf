resource "system_timezone" "db" {
  hosts = ["db1", "db2"]
  sudo  = true
  name  = "Europe/Berlin"
}
