resource "system_file" "cluster_defaults" {
  host    = "db"
  path    = "/etc/postgresql-common/createcluster.d/site.conf"
  parents = true
  content = "listen_addresses = 'localhost,${var.addresses.db}'\nport = 5432\n"
}

resource "system_pkg" "postgresql" {
  host       = "db"
  name       = "postgresql"
  depends_on = [system_file.cluster_defaults]
}

resource "system_cmd" "db_access" {
  host       = "db"
  user       = "postgres"
  env        = { RULE = "host shop all samenet scram-sha-256" }
  command    = "echo \"$RULE\" >>\"$(psql -Atc 'SHOW hba_file')\" && psql -c 'SELECT pg_reload_conf()'"
  check      = "grep -qxF \"$RULE\" \"$(psql -Atc 'SHOW hba_file')\""
  retries    = 3
  depends_on = [system_pkg.postgresql]
}

resource "system_cmd" "database" {
  host       = "db"
  user       = "postgres"
  command    = "createdb shop"
  check      = "psql shop -c ''"
  depends_on = [system_cmd.db_access]
}

# Two accounts take turns, so that the hosts which a rollout has yet to reach can still log in.
locals {
  db_user = "shop${var.db_password_version % 2}"
}

resource "system_cmd" "db_user" {
  host     = "db"
  user     = "postgres"
  env      = { ROLE = local.db_user }
  env_wo   = { PASSWORD = var.db_password }
  triggers = var.db_password_version
  check    = "psql -Atc '\\du' | grep -q \"^$ROLE|\""
  command  = "createuser \"$ROLE\"; psql -v ON_ERROR_STOP=1"
  stdin    = <<-SQL
    \getenv role ROLE
    \getenv password PASSWORD
    ALTER ROLE :"role" PASSWORD :'password';
  SQL

  depends_on = [system_cmd.database]
}
