data "system_pkg" "openssl" {
  hosts = ["web1", "web2"]
  sudo  = true
  name  = "openssl"
}

output "hosts_with_an_update" {
  value = [for host, found in data.system_pkg.openssl.by_host : host if found.version != found.candidate]
}
