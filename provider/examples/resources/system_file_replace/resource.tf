resource "system_file_replace" "mirror" {
  hosts   = ["web1", "web2"]
  path    = "/etc/apt/sources.list"
  match   = "^(deb(?:-src)?) http://deb\\.debian\\.org/"
  replace = "\\1 http://mirror.internal/"
}

# RE2 has no lookahead. The pattern takes in the word that it adds, so a second apply finds nothing to change.
resource "system_file_replace" "audit" {
  host     = "web1"
  path     = "/etc/default/grub"
  match    = "^(GRUB_CMDLINE_LINUX=\")(?:audit=1 )?"
  replace  = "\\1audit=1 "
  validate = "sh -n %s"
}
