import {
  to = system_service.no_daily_apt
  id = "web1:apt-daily.timer" # HOST:[USER/]NAME
}
