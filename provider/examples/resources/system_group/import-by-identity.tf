import {
  to = system_group.readers
  identity = {
    host = "web1"
    name = "readers"
  }
}
