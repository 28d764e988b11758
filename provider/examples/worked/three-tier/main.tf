terraform {
  required_providers {
    system = { source = "terraform.local/tfsystem/system" }
  }
}

variable "addresses" {
  description = "The address of each host: lb, db, and the application hosts."
  type        = map(string)
}

variable "app_hosts" {
  type = list(string)
}

variable "release" {
  description = "Names the folder releases/RELEASE, whose program serve answers on port 8080."
  type        = string
}

variable "db_password" {
  type      = string
  ephemeral = true
}

variable "db_password_version" {
  description = "Raise this with each new password."
  type        = number
}

variable "patience" {
  description = "How long each command of a rollout may take, the health check included."
  default     = "1m"
}

provider "system" {
  sudo           = true
  on_unreachable = "warn"
  groups         = { app = var.app_hosts }
}
