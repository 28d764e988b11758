data "system_cmd" "release" {
  host = "web1"
  argv = ["git", "describe", "--tags"]
  dir  = "/srv/app"
  user = "app"
}

output "release" {
  value = trimspace(data.system_cmd.release.stdout)
}
