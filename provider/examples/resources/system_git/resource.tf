resource "system_git" "app" {
  hosts = ["web1", "web2"]
  sudo  = true
  url   = "https://github.com/example/app.git"
  path  = "/srv/app"
  ref   = "stable"
  depth = 1
  user  = "app"
}

# Restarts in the same apply, on the hosts that have got a new commit.
resource "system_service" "app" {
  hosts      = ["web1", "web2"]
  sudo       = true
  name       = "app"
  state      = "running"
  restart_on = [system_git.app.revision]
}
