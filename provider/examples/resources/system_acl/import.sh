terraform import system_acl.logs web1:/var/log/nginx
