terraform import system_dir.uploads 'web1:/srv/app/uploads'
