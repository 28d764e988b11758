resource "system_python_pkg" "gunicorn" {
  host       = "web1"
  name       = "gunicorn"
  version    = "23.0.0"
  virtualenv = "/opt/app/venv"
}

# The reference orders the two, so the virtualenv goes when both are destroyed.
resource "system_python_pkg" "libraries" {
  host       = "web1"
  names      = ["flask", "requests[socks]"]
  virtualenv = system_python_pkg.gunicorn.virtualenv
}

# From a folder of wheels on each host, with no index.
resource "system_python_pkg" "reports" {
  hosts      = ["web1", "web2"]
  name       = "acme-reports"
  manager    = "uv"
  virtualenv = "/opt/reports"
  find_links = ["/srv/wheels"]
}

# All that a file on the host lists, in a virtualenv that the service's account owns.
resource "system_python_pkg" "shop" {
  host         = "web1"
  sudo         = true
  user         = "shop"
  virtualenv   = "/opt/shop/venv"
  requirements = "/opt/shop/requirements.txt"
}
