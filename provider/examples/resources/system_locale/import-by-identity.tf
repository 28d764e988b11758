import {
  to = system_locale.english
  identity = {
    host = "db1"
    name = "en_US.UTF-8"
  }
}
