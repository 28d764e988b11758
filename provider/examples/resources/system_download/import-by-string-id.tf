import {
  to = system_download.app
  id = "web1:/opt/app.tar.gz:https://example.com/app-1.4.2.tar.gz" # HOST:PATH:URL
}
