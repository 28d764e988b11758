import {
  to = system_download.app
  identity = {
    host = "web1"
    path = "/opt/app.tar.gz"
    url  = "https://example.com/app-1.4.2.tar.gz"
  }
}
