# visudo must accept the new file before it replaces the old one.
resource "system_file" "sudoers" {
  host     = "web1"
  path     = "/etc/sudoers.d/deploy"
  content  = "deploy ALL=(ALL) NOPASSWD: ALL\n"
  mode     = "0440"
  validate = "visudo -cf %s"
}

# An upload stays out of the state.
resource "system_file" "server" {
  hosts   = ["web1", "web2"]
  path    = "/opt/app/bin/server"
  source  = "${path.module}/build/server"
  mode    = "0755"
  parents = true
}

variable "tls_key" {
  type      = string
  ephemeral = true
}

# So does a write-only secret. Raise the version to write a new one.
resource "system_file" "tls_key" {
  host               = "web1"
  path               = "/etc/ssl/private/app.key"
  content_wo         = var.tls_key
  content_wo_version = 1
  mode               = "0640"
  group              = "ssl-cert"
}

# Each host gets its own text, from its variables and its facts.
resource "system_file" "nginx" {
  hosts          = ["web1", "web2"]
  path           = "/etc/nginx/nginx.conf"
  template       = "${path.module}/roles/nginx/templates/nginx.conf.j2"
  defaults_files = ["${path.module}/roles/nginx/defaults/main.yml"]
  vars           = { nginx_user = "www-data" }
}
