import {
  to = system_selinux_context.site
  id = "web1:/data/site(/.*)?"
}
