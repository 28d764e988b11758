data "system_service" "nginx" {
  hosts = ["web1", "web2"]
  name  = "nginx"
}

output "down" {
  value = [for host, nginx in data.system_service.nginx.by_host : host if nginx.state != "running"]
}
