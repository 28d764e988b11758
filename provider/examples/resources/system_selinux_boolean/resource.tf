resource "system_selinux_boolean" "proxy" {
  hosts = ["web1", "web2"]
  sudo  = true
  name  = "httpd_can_network_connect"
  value = true
}
