import {
  to = system_git.app
  id = "web1:/srv/app" # HOST:PATH
}
