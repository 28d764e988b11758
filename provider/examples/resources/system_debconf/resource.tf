resource "system_debconf" "mailname" {
  hosts    = ["web1", "web2"]
  sudo     = true
  package  = "postfix"
  question = "postfix/mailname"
  type     = "string"
  value    = "example.org"
}

# The reference has the answer given before the package asks.
resource "system_pkg" "postfix" {
  hosts = ["web1", "web2"]
  sudo  = true
  name  = system_debconf.mailname.package
}

variable "ldap_password" {
  type      = string
  ephemeral = true
}

resource "system_debconf" "ldap_password" {
  host             = "ldap1"
  sudo             = true
  package          = "slapd"
  question         = "slapd/password1"
  type             = "password"
  value_wo         = var.ldap_password
  value_wo_version = 1
}
