resource "system_ini" "php" {
  host    = "web1"
  path    = "/etc/php/8.2/fpm/php.ini"
  section = "PHP"
  values = {
    memory_limit = "256M"
    expose_php   = "Off"
    open_basedir = null
  }
}

# Without a section, the keys are those at the top of the file.
resource "system_ini" "locale" {
  hosts     = ["web1", "web2"]
  path      = "/etc/default/locale"
  separator = "="
  create    = true
  values    = { LANG = "C.UTF-8" }
}
