import {
  to = system_sysctl.swappiness
  identity = {
    host = "db1"
    name = "vm.swappiness"
  }
}
