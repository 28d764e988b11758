resource "system_selinux_context" "site" {
  hosts   = ["web1", "web2"]
  sudo    = true
  pattern = "/data/site(/.*)?"
  type    = "httpd_sys_content_t"
}
