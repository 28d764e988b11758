resource "system_kernel_module" "bridge_filter" {
  hosts = ["web1", "web2"]
  sudo  = true
  name  = "br_netfilter"
}

resource "system_kernel_module" "unused" {
  for_each = toset(["cramfs", "dccp", "usb-storage"])
  hosts    = ["web1", "web2"]
  sudo     = true
  name     = each.key
  state    = "blocked"
}
