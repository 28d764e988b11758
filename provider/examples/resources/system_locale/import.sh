terraform import system_locale.english db1:en_US.UTF-8
