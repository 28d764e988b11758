terraform import system_cron.cleanup 'web1:/etc/cron.d/cleanup:old uploads'
