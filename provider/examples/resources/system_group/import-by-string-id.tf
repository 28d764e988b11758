import {
  to = system_group.readers
  id = "web1:readers" # HOST:NAME
}
