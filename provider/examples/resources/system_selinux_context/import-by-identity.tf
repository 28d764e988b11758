import {
  to = system_selinux_context.site
  identity = {
    host    = "web1"
    pattern = "/data/site(/.*)?"
  }
}
