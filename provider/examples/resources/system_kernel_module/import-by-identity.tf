import {
  to = system_kernel_module.bridge_filter
  identity = {
    host = "web1"
    name = "br_netfilter"
  }
}
