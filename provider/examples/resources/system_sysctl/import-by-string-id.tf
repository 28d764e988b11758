import {
  to = system_sysctl.swappiness
  id = "db1:vm.swappiness"
}
