import {
  to = system_firewall_rule.https
  identity = {
    host = "web1"
    port = "443"
  }
}
