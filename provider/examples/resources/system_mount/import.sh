terraform import system_mount.data 'web1:/srv/data'
