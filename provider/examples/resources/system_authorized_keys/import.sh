terraform import system_authorized_keys.admin 'web1:admin'
