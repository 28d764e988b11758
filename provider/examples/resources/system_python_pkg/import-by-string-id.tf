import {
  to = system_python_pkg.gunicorn
  id = "web1:/opt/app/venv:gunicorn" # HOST:[VIRTUALENV:]NAME[,NAME...]
}
