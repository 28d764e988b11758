data "system_file" "reboot_required" {
  hosts = ["web1", "web2"]
  path  = "/run/reboot-required"
}

output "hosts_to_reboot" {
  value = [for host, flag in data.system_file.reboot_required.by_host : host if flag.exists]
}
