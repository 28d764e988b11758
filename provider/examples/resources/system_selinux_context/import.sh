terraform import system_selinux_context.site 'web1:/data/site(/.*)?'
