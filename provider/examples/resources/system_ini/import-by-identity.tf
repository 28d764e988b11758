import {
  to = system_ini.php
  identity = {
    host    = "web1"
    path    = "/etc/php/8.2/fpm/php.ini"
    section = "PHP"
  }
}
