resource "system_user" "backup" {
  host   = "web1"
  name   = "restic"
  system = true
}

# The reference makes Terraform create the user first.
resource "system_group" "readers" {
  host    = "web1"
  name    = "readers"
  gid     = 2100
  members = ["www-data", system_user.backup.name]
}
