import {
  to = system_dir.uploads
  id = "web1:/srv/app/uploads" # HOST:PATH
}
