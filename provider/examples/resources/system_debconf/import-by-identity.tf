import {
  to = system_debconf.mailname
  identity = {
    host     = "web1"
    package  = "postfix"
    question = "postfix/mailname"
  }
}
