terraform import system_file.sudoers 'web1:/etc/sudoers.d/deploy'
