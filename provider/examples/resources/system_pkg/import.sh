terraform import system_pkg.nginx 'web1:nginx'
