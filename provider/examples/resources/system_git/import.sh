terraform import system_git.app web1:/srv/app
