resource "system_hostname" "db" {
  host = "db1"
  sudo = true
  name = "db1.example.com"
}

resource "system_hostname" "web" {
  hosts        = ["web1", "web2"]
  sudo         = true
  name_by_host = { web1 = "web1.example.com", web2 = "web2.example.com" }
}
