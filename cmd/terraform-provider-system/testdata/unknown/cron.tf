resource "system_cron" "sample" {
  name     = "entry NNN"
  file     = "sampleNNN"
  user     = "plain"
  schedule = "@yearly"
  command  = "true"
  env      = { KEY = "value" }
  ensure   = "present"
}
