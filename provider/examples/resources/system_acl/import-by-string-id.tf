import {
  to = system_acl.logs
  id = "web1:/var/log/nginx" # HOST:PATH
}
