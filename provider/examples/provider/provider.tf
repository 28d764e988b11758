terraform {
  required_providers {
    system = { source = "terraform.local/tfsystem/system" }
  }
}

provider "system" {
  ssh    = { user = "deploy", private_key_file = "~/.ssh/id_ed25519" }
  sudo   = true
  groups = { web = ["web1", "web2", "web3"] }
  inventory = {
    db1 = { address = "db1.internal", ssh = { user = "admin", jump = ["bastion"] } }
  }
}

resource "system_file" "motd" {
  hosts   = ["@web", "db1"]
  path    = "/etc/motd"
  content = "Managed by Terraform.\n"
}
