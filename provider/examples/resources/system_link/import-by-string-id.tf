import {
  to = system_link.current
  id = "web1:/srv/app/current" # HOST:PATH
}
