terraform import system_user.app 'web1:app'
