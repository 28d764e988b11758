import {
  to = system_alternative.editor
  id = "db1:editor"
}
