provider "system" {
  project = "stored"
  host    = "web"
  sudo    = true
  groups  = { all = ["web", "db"] }
}

resource "system_file" "motd" {
  hosts           = ["@all"]
  path            = "/srv/motd"
  content_by_host = { web = "web\n", db = "db\n" }
  mode            = "0640"
  rollout         = { batch = "50%", before = "true", activate = "true", check = "true", after = "true" }
}

resource "system_file" "secret" {
  path               = "/srv/secret"
  content_wo         = "written once\n"
  content_wo_version = 1
}

resource "system_file" "blob" {
  path     = "/srv/blob"
  source   = "blob.txt"
  owner    = system_user.app.name
  validate = "test -s %s"
}

resource "system_file_line" "level" {
  path  = "/srv/settings"
  line  = "level = 2"
  match = "^level "
}

resource "system_file_block" "notes" {
  path    = "/srv/notes"
  name    = "notes"
  content = "one\ntwo\n"
  create  = true
}

resource "system_dir" "site" {
  path   = "/srv/site"
  source = "site"
  purge  = true
}

resource "system_archive" "site" {
  path   = "/srv/unpacked/site"
  source = "site.tar.gz"
}

resource "system_link" "current" {
  path   = "/srv/current"
  target = system_dir.site.path
}

resource "system_download" "fetched" {
  url    = "http://origin.test:8080/fetched"
  path   = "/srv/fetched"
  sha256 = sha256("fetched\n")
}

resource "system_group" "team" {
  name = "team"
  gid  = 2100
}

resource "system_user" "app" {
  name        = "app"
  uid         = 2101
  group       = system_group.team.name
  create_home = false
}

resource "system_authorized_keys" "robot" {
  user = "plain"
  keys = ["restrict ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB robot"]
}

resource "system_pkg_repo" "origin" {
  name    = "origin"
  url     = "http://origin.test:8080"
  suites  = ["./"]
  options = { trusted = "yes" }
}

resource "system_pkg" "tool" {
  name       = "tool"
  depends_on = [system_pkg_repo.origin]
}

resource "system_python_pkg" "lib" {
  name       = "lib"
  virtualenv = "/srv/venv"
  find_links = "/var/origin"
}

resource "system_cron" "tidy" {
  name     = "tidy"
  file     = "app"
  user     = system_user.app.name
  schedule = "@daily"
  command  = "true"
}

resource "system_sysctl" "queue" {
  name  = "kernel.msgmax"
  value = 9000
}

resource "system_file" "unit" {
  path    = "/etc/systemd/system/app.service"
  content = provider::system::systemd_unit({ Service = { Type = "exec", ExecStart = "/bin/sleep infinity" } })
}

resource "system_service" "app" {
  name       = "app"
  state      = "running"
  restart_on = [system_file.unit.revision, system_file.motd.revision]
}

resource "system_cmd" "once" {
  hosts           = ["@all"]
  command         = "echo ran | tee /srv/ran"
  destroy_command = "rm /srv/ran"
  triggers        = [system_file.unit.revision]
}

resource "system_hostname" "db" {
  host = "db"
  name = "db"
}

resource "system_reboot" "db" {
  host     = "db"
  triggers = [system_hostname.db.revision, system_cmd.once.revision]
}

data "system_file" "settings" {
  path       = system_file_line.level.path
  depends_on = [system_file_line.level]
}

resource "system_file" "rendered" {
  description = "A text for each host"
  hosts       = ["@all"]
  when        = { os_family = ["debian"] }
  path        = "/srv/rendered"
  template    = "{{ inventory_hostname }} {{ word }} {{ ansible_os_family }}\n"
  vars        = { word = "runs" }
  mode        = "u=rw,go=r"
  deferred    = true
}

resource "system_rollout" "release" {
  hosts     = ["@all"]
  changes   = [system_file.rendered.revision]
  batch     = 1
  before    = "true"
  check     = "true"
  after     = "true"
  hook_host = "web"
}

resource "system_file" "overwritten" {
  path       = "/var/overwritten"
  content    = "ours\n"
  on_destroy = "keep"
}

resource "system_file" "copy" {
  path          = "/srv/copy"
  remote_source = "/var/origin/fetched"
}

resource "system_file_replace" "colour" {
  path    = "/srv/colours"
  match   = "red"
  replace = "green"
}

resource "system_ini" "app" {
  path    = "/srv/app.ini"
  section = "main"
  values  = { port = "80" }
  create  = true
}

resource "system_acl" "shared" {
  path    = "/mnt"
  entries = ["user:plain:r-x"]
}

resource "system_git" "code" {
  url  = "/var/origin/code"
  path = "/opt/code"
  ref  = "main"
}

resource "system_wait" "origin" {
  url = "http://origin.test:8080/fetched"
}

resource "system_cmd" "checked" {
  command         = "touch /srv/checked"
  check           = "test -e /srv/checked"
  destroy_command = "rm /srv/checked"
  sensitive       = true
}

resource "system_debconf" "answer" {
  package  = "later"
  question = "later/port"
  type     = "string"
  value    = "80"
}

resource "system_alternative" "pager" {
  name = "pager"
  path = "/bin/more"
}

resource "system_timezone" "web" {
  name = "Europe/Paris"
}

resource "system_locale" "web" {
  name    = "C.utf8"
  default = true
}

resource "system_pkg_upgrade" "web" {
  triggers   = ["once"]
  depends_on = [system_pkg.tool]
}
