terraform import system_debconf.mailname web1:postfix:postfix/mailname
