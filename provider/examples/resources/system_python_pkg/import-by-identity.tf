import {
  to = system_python_pkg.gunicorn
  identity = {
    host       = "web1"
    virtualenv = "/opt/app/venv"
    name       = "gunicorn"
  }
}
