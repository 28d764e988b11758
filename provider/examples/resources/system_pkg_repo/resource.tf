resource "system_pkg_repo" "nginx" {
  host       = "web1"
  sudo       = true
  name       = "nginx"
  url        = "https://nginx.org/packages/debian"
  key        = "https://nginx.org/keys/nginx_signing.key"
  suites     = ["bookworm"]
  components = ["nginx"]
}

resource "system_pkg" "nginx" {
  host       = "web1"
  sudo       = true
  name       = "nginx"
  depends_on = [system_pkg_repo.nginx]
}
