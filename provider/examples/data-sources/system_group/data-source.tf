data "system_group" "sudo" {
  hosts = ["web1", "web2"]
  name  = "sudo"
}

output "administrators" {
  value = { for host, group in data.system_group.sudo.by_host : host => group.members }
}
