resource "system_locale" "english" {
  hosts   = ["db1", "db2"]
  sudo    = true
  name    = "en_US.UTF-8"
  default = true
}
