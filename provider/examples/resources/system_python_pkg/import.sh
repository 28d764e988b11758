terraform import system_python_pkg.gunicorn 'web1:/opt/app/venv:gunicorn'
