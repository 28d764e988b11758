resource "system_firewall_rule" "https" {
  hosts = ["web1", "web2"]
  sudo  = true
  port  = 443
}

resource "system_firewall_rule" "ssh" {
  hosts = ["web1", "web2"]
  sudo  = true
  port  = 22
  from  = "10.0.0.0/8"

  # A new rule lets you in before the old one goes.
  lifecycle {
    create_before_destroy = true
  }
}

# This enables ufw, now and at boot. Nothing checks that a firewall which starts
# lets you in, and ufw allows nothing by itself: so depend on the rule for SSH.
resource "system_file_line" "ufw_enabled" {
  hosts      = ["web1", "web2"]
  sudo       = true
  path       = "/etc/ufw/ufw.conf"
  match      = "^ENABLED="
  line       = "ENABLED=yes"
  depends_on = [system_firewall_rule.ssh]
}

# For firewalld this block is enough, with that name and depends_on in place of
# restart_on. Its default zone allows port 22, and no other port of sshd.
resource "system_service" "ufw" {
  hosts      = ["web1", "web2"]
  sudo       = true
  name       = "ufw"
  state      = "running"
  enabled    = true
  restart_on = [system_file_line.ufw_enabled.revision]
}
