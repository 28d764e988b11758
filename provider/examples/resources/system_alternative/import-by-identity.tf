import {
  to = system_alternative.editor
  identity = {
    host = "db1"
    name = "editor"
  }
}
