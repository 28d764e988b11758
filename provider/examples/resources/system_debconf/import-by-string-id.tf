import {
  to = system_debconf.mailname
  id = "web1:postfix:postfix/mailname" # HOST:PACKAGE:QUESTION
}
