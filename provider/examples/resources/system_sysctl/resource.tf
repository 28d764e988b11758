resource "system_sysctl" "swappiness" {
  hosts = ["db1", "db2"]
  sudo  = true
  name  = "vm.swappiness"
  value = "10"
}
