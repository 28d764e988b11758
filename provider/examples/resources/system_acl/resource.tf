resource "system_acl" "logs" {
  host    = "web1"
  path    = "/var/log/nginx"
  entries = ["user:promtail:r-x", "group:developers:r-x"]
}

# The logs that are created from now on inherit these.
resource "system_acl" "new_logs" {
  host    = "web1"
  path    = "/var/log/nginx"
  default = true
  entries = ["user:promtail:r-x"]
}
