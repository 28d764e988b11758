resource "system_mount" "data" {
  host    = "web1"
  sudo    = true
  path    = "/srv/data"
  device  = "LABEL=data"
  type    = "ext4"
  options = ["noatime", "nodev"]
  pass    = 2
}

# Only the options of what is mounted already.
resource "system_mount" "shm" {
  hosts   = ["web1", "web2"]
  sudo    = true
  path    = "/dev/shm"
  options = ["nosuid", "nodev", "noexec"]
}

resource "system_mount" "no_swap" {
  hosts  = ["web1", "web2"]
  sudo   = true
  path   = "/swap.img"
  ensure = "absent"
}
