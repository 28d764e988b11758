resource "system_debconf" "sample" {
  package  = "sample"
  question = "sample/passwordNNN"
  type     = "password"
  value    = "sample"
}

resource "system_debconf" "sample_write_only" {
  package          = "sample"
  question         = "sample/write-onlyNNN"
  type             = "password"
  value_wo         = "sample"
  value_wo_version = 1
}
