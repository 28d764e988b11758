terraform import system_download.app 'web1:/opt/app.tar.gz:https://example.com/app-1.4.2.tar.gz'
