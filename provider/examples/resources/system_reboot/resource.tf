resource "system_file" "blacklist" {
  hosts   = ["web1", "web2", "web3"]
  sudo    = true
  path    = "/etc/modprobe.d/blacklist-usb.conf"
  content = "blacklist usb_storage\n"
}

# One at a time, and later only the hosts on which the file has changed.
resource "system_reboot" "web" {
  hosts    = ["web1", "web2", "web3"]
  sudo     = true
  triggers = [system_file.blacklist.revision]
  rollout  = { batch = 1, check = "systemctl is-active nginx" }
}
