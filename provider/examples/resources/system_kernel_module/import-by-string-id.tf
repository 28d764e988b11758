import {
  to = system_kernel_module.bridge_filter
  id = "web1:br_netfilter"
}
