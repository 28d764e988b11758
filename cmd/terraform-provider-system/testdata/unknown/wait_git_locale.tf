resource "system_wait" "sample" {
  path     = "/etc/passwd"
  match    = "^root|:"
  timeout  = "1m"
  triggers = "one"
}

resource "system_wait" "sample_port" {
  address = var.web_address
  port    = var.web_port
  ensure  = "present"
}

# No host has a web server.
resource "system_wait" "sample_url" {
  hosts  = []
  url    = "http://${var.web_address}:${var.web_port}/health"
  status = 200
}

resource "system_cmd" "repository" {
  command = "git init -qb main /var/tmp/sample && git -C /var/tmp/sample -c user.name=a -c user.email=a@b commit -qm one --allow-empty"
}

resource "system_git" "sample" {
  url   = system_cmd.repository.id == "" ? "" : "/var/tmp/sample"
  path  = "/srv/gitNNN"
  ref   = "main"
  depth = 1
  user  = "root"
  force = true
}

resource "system_locale" "sample" {
  name    = "C.utf8"
  default = true
}
