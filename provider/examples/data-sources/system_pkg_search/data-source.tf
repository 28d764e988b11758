data "system_pkg_search" "php" {
  host    = "web1"
  sudo    = true
  pattern = "php8.*-fpm"
}

output "php_versions" {
  value = data.system_pkg_search.php.packages
}
