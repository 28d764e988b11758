resource "system_cmd" "sample" {
  command         = "test \"$A$B$(cat)\" = abc && touch /tmp/ranNNN"
  env             = { A = "a" }
  env_wo          = { B = "b" }
  stdin           = "c"
  dir             = "/tmp"
  user            = "plain"
  triggers        = ["one"]
  creates         = "/tmp/ranNNN"
  destroy_command = "rm /tmp/ranNNN"
  ok_exit_codes   = [0]
  sensitive       = true
}

resource "system_cmd" "sample_argv" {
  argv = ["echo", "NNN"]
}

data "system_cmd" "sample" {
  command = "echo $A"
  env     = { A = "a" }
}

data "system_cmd" "sample_argv" {
  argv = ["true"]
}
