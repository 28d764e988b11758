terraform import system_ini.php web1:/etc/php/8.2/fpm/php.ini:PHP
