import {
  to = system_service.no_daily_apt
  identity = {
    host = "web1"
    name = "apt-daily.timer"
  }
}
