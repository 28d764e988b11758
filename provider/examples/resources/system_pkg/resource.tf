resource "system_pkg" "tools" {
  hosts = ["web1", "web2"]
  sudo  = true
  names = ["curl", "git", "jq"]
}

# Upgraded or downgraded when version changes.
resource "system_pkg" "app" {
  host    = "web1"
  sudo    = true
  name    = "app"
  version = "2.4.1"
}

# Whichever version the host's repositories give, as long as it is one of these.
resource "system_pkg" "nginx" {
  host               = "web1"
  sudo               = true
  name               = "nginx"
  version_constraint = ">= 1.24, < 2"
}

resource "system_pkg" "no_telnet" {
  host   = "web1"
  sudo   = true
  name   = "telnetd"
  ensure = "absent"
}

# Upgraded whenever the repositories have a newer version.
resource "system_pkg" "certificates" {
  host       = "web1"
  sudo       = true
  name       = "ca-certificates"
  ensure     = "latest"
  recommends = false
}

# From a file on this machine. A destroy deletes its configuration too.
resource "system_pkg" "agent" {
  host   = "web1"
  sudo   = true
  source = "${path.module}/agent_2.1_amd64.deb"
  purge  = true
}
