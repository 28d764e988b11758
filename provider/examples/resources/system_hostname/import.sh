terraform import system_hostname.db db1:hostname
