terraform import system_sysctl.swappiness db1:vm.swappiness
