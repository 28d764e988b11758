data "system_user" "postgres" {
  host = "db1"
  name = "postgres"
}

output "postgres_home" {
  value = data.system_user.postgres.home
}
