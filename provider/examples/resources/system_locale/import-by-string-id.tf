import {
  to = system_locale.english
  id = "db1:en_US.UTF-8" # HOST:NAME
}
