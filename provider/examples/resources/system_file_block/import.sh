terraform import system_file_block.backups 'web1:/etc/ssh/sshd_config:backups'
