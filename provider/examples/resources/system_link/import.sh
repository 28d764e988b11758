terraform import system_link.current 'web1:/srv/app/current'
