data "system_inventory" "ports" {
  names = ["http_port"]
}

output "ports" {
  value = { for host, vars in data.system_inventory.ports.vars : host => try(vars.http_port, 80) }
}
