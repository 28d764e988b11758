import {
  to = system_ini.php
  id = "web1:/etc/php/8.2/fpm/php.ini:PHP" # HOST:PATH[:SECTION]
}
