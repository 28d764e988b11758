terraform import system_selinux_port.ssh 'sudo=true web1:tcp:2222'
