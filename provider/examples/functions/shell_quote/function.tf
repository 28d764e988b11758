variable "notice" {
  type    = string
  default = "Don't log in; back at 10:00"
}

resource "system_cmd" "announce" {
  host    = "web1"
  command = "printf '%s\\n' ${provider::system::shell_quote(var.notice)} | wall"
}
