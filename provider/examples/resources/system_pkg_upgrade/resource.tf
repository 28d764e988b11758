resource "system_pkg_upgrade" "security" {
  hosts         = ["@web"]
  security_only = true
  exclude       = ["postgresql*"]
}

output "patches" {
  value = system_pkg_upgrade.security.pending
}
