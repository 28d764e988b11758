import {
  to = system_mount.data
  id = "web1:/srv/data"
}
