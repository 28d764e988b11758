terraform import system_firewall_rule.https 'web1:443/tcp'
