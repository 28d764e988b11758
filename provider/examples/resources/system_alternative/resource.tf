resource "system_alternative" "editor" {
  hosts = ["db1", "db2"]
  sudo  = true
  name  = "editor"
  path  = "/usr/bin/vim.basic"
}
