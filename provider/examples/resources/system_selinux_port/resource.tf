resource "system_selinux_port" "ssh" {
  hosts = ["web1", "web2"]
  sudo  = true
  port  = 2222
  type  = "ssh_port_t"
}
