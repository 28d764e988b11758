# Each round rewrites the files, adds lines that stay, and runs the commands under new tokens.
# No round is applied twice, so a token that starts twice is one job that ran twice.

variable "round" { type = number }
variable "hosts" { type = list(string) }
variable "files" { type = map(number) }
variable "lines" { type = list(string) }
variable "commands" { type = map(string) }

# A script that holds up each write and command.
variable "gate" { type = string }

resource "system_file" "each" {
  for_each = var.files
  hosts    = var.hosts
  path     = "/srv/files/${each.key}"
  content  = format("%d %0${each.value}d\n", var.round, var.round)
  mode     = "0640"
  validate = var.gate == "" ? null : "${var.gate}; test -s %s"
}

resource "system_file_line" "each" {
  for_each   = toset(var.lines)
  hosts      = var.hosts
  path       = "/srv/lines"
  line       = each.key
  on_destroy = "keep"
}

resource "system_cmd" "each" {
  for_each      = var.commands
  hosts         = var.hosts
  ok_exit_codes = range(7)
  command       = <<-SCRIPT
    echo "start ${each.value} $$" >>/srv/commands.log
    echo "${each.value} $$"
    ${coalesce(var.gate, "sleep 0.$(($$ % 4))")}
    echo "error $$" >&2
    echo "end ${each.value} $$" >>/srv/commands.log
    exit $(($$ % 7))
  SCRIPT
}
