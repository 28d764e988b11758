terraform import system_file_line.root_login 'web1:/etc/ssh/sshd_config:PermitRootLogin no'
