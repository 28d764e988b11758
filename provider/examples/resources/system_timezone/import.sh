terraform import system_timezone.db db1:timezone
