terraform {
  required_providers {
    system = { source = "terraform.local/tfsystem/system" }
  }
}

variable "machines" {
  description = "The address and the image of each machine, by its name."
  type        = map(object({ address = string, image = string }))
}

# This stands for aws_instance, hcloud_server or the like: its id and its address are known only once it exists.
resource "terraform_data" "machine" {
  for_each         = var.machines
  input            = each.value.address
  triggers_replace = each.value.image
}

provider "system" {
  sudo   = true
  groups = { all = keys(var.machines) }

  inventory = {
    for name, machine in terraform_data.machine :
    name => { address = machine.output, instance_id = machine.id }
  }

  # A machine that leaves the group is deleted by the same apply, so there is nothing to undo on it.
  forget_dropped = true
}

resource "system_hostname" "all" {
  hosts        = ["@all"]
  name_by_host = { for name in keys(var.machines) : name => name }
}

resource "system_file_block" "peers" {
  hosts   = ["@all"]
  path    = "/etc/hosts"
  name    = "peers"
  content = join("\n", [for name, machine in terraform_data.machine : "${machine.output} ${name}.internal"])
}

# This runs once on each machine, and so again on one that replaces another.
resource "system_cmd" "enrol" {
  hosts           = ["@all"]
  command         = "date >>/var/log/enrolled"
  destroy_command = "rm /var/log/enrolled"
  depends_on      = [system_hostname.all]
}
