data "system_info" "db" {
  host = "db1"
}

data "system_info" "web" {
  hosts = ["web1", "web2"]
}

output "shared_buffers_mb" {
  value = floor(data.system_info.db.memory_bytes / 4 / 1048576)
}

output "upstreams" {
  value = { for host, info in data.system_info.web.by_host : host => info.primary_ipv4 }
}
