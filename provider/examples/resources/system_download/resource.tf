resource "system_download" "app" {
  host   = "web1"
  url    = "https://example.com/app-1.4.2.tar.gz"
  sha256 = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
  path   = "/opt/app.tar.gz"
  mode   = "0644"
}
