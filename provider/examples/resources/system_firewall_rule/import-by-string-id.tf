import {
  to = system_firewall_rule.https
  id = "web1:443/tcp"
}
