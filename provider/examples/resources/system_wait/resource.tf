resource "system_service" "app" {
  hosts = ["web1", "web2"]
  sudo  = true
  name  = "app"
  state = "running"
}

# Waits again on the hosts where the service has been started or restarted.
resource "system_wait" "app" {
  hosts    = ["web1", "web2"]
  url      = "http://127.0.0.1:8080/health"
  match    = "\"status\": *\"up\""
  timeout  = "2m"
  triggers = [system_service.app.revision]
}

resource "system_wait" "database" {
  hosts   = ["web1", "web2"]
  address = "db1.internal"
  port    = 5432
}
