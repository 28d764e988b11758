terraform import system_selinux_port.ssh 'web1:tcp:2222'
