terraform import system_selinux_boolean.proxy 'sudo=true web1:httpd_can_network_connect'
