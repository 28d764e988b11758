variable "web_address" {}
variable "web_port" {}
variable "web_hostkey" {}
variable "key_file" {}
variable "password" {}

provider "system" {
  host = "web"
  sudo = true
}

provider "system" {
  alias = "sampleNNN"
  host  = "box"
  ssh = {
    user             = "careful"
    port             = var.web_port
    private_key_file = var.key_file
    host_key         = var.web_hostkey
  }
  sudo           = true
  sudo_password  = var.password
  groups         = { all = ["box"] }
  on_unreachable = "warn"
  forget_dropped = true
  data_dir       = ".tfsystem"
  inventory = {
    box = {
      address     = var.web_address
      instance_id = "i-1"
      gone        = false
      vars        = { word = "one" }
    }
  }
}
