terraform import system_group.readers 'web1:readers'
