terraform import system_pkg_repo.nginx web1:nginx
