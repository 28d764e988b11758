terraform import system_firewall_rule.https 'sudo=true web1:443/tcp'
