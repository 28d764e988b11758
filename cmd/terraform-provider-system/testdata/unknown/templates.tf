resource "system_file" "sample_templateNNN" {
  path     = "/srv/templateNNN"
  template = "{{ inventory_hostname }} {{ word }}\n"
  vars     = { word = "true" }
}

resource "system_file_line" "sample_renderNNN" {
  path   = "/srv/renderedNNN"
  create = true
  line   = "{{ ansible_os_family }} {{ word }}"
  render = true
  vars   = { word = "true" }
}
