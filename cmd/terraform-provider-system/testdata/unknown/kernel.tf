# The host shares this machine's kernel. It has no firewall, so this rule is absent already, and the rest match no host.
resource "system_firewall_rule" "sample" {
  port   = "8000-8100"
  from   = "10.0.0.0/8"
  ensure = "absent"
}

resource "system_mount" "sample" {
  path    = "/srv/mountNNN"
  device  = "LABEL=none"
  options = ["noatime"]
  mounted = false
  when    = { os_id = ["none"] }
}

resource "system_kernel_module" "sample" {
  name    = "no_such_module"
  options = { size = "1" }
  when    = { os_id = ["none"] }
}

resource "system_selinux_boolean" "sample" {
  name  = "no_such_boolean"
  value = true
  when  = { os_id = ["none"] }
}

resource "system_selinux_context" "sample" {
  pattern = "/srv/none(/.*)?"
  type    = "var_t"
  when    = { os_id = ["none"] }
}

resource "system_selinux_port" "sample" {
  port = 8080
  type = "http_port_t"
  when = { os_id = ["none"] }
}
