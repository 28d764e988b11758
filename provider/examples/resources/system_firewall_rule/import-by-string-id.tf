import {
  to = system_firewall_rule.https
  id = "sudo=true web1:443/tcp"
}
