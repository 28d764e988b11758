terraform import system_kernel_module.bridge_filter 'web1:br_netfilter'
