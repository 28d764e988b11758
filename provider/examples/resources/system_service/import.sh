terraform import system_service.no_daily_apt 'web1:apt-daily.timer'
