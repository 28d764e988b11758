import {
  to = system_file.sudoers
  id = "web1:/etc/sudoers.d/deploy" # HOST:PATH
}
