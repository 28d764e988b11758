package jinja_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/aymanbagabas/go-udiff"

	"terraform.local/tfsystem/deploy/lab/labtest"
)

// wholeFiles depend on how a file starts and ends.
var wholeFiles = []string{
	"no Jinja\r\nkeeps its line endings\r\n",
	"\ufeffJinja\r\n{% if true %}\r\nloses them {{ number }}\r\n{% endif %}\r\n",
	"not UTF-8: \xe9 {{ number }}",
	"{{ numbers }}\n",
	"{{ text }}\n\n",
	"{% if false %}{% endif %}\n",
	"#jinja2: lstrip_blocks: True, newline_sequence: '\\r\\n'\n  {% if true %}\na\n  {%+ endif %}\n{% include 'parts/part.j2' %}\n",
	"#jinja2:variable_start_string:'[%', variable_end_string:'%]', trim_blocks: False\n[% number %] {{ number }}{% if true %}\n{% endif %}x",
}

// wrongTemplates fail in Ansible too.
var wrongTemplates = []string{
	"{{ missing }}",
	"{{ (missing + 1) | default(0) }}",
	"{{ half_broken }}",
	"{{ divides | default(0) }}",
	"{{ ping is defined }}",
	"{{ omit }}",
	"{{ 'x' if false }}",
	"{{ range(3) }}",
	"{{ '1' + 1 }}",
	"{{ '2' > 1 }}",
	"{{ users | map(attribute='admin') | list }}",
	"{{ text | regex_search('$?') }}",
	"{% for n in nothing %}{% endfor %}",
	"{% for n in numbers %}{{ text }}{% endfor %}{% set text = 1 %}",
	"{% for n in [] %}{{ n | no_such_filter }}{% endfor %}",
	"{% for n in numbers %}{% break %}{% endfor %}",
	"{% for key in pairs %}{% set _ = pairs.update(z=1) %}{% endfor %}",
	"{% macro m() %}{% endmacro %}{{ m(1) }}",
	"{% include 'parts/none.j2' %}",
	"#jinja2: lstrip_blocks: 'true'\nx",
	"${#list}",
}

func TestRendersAsAnsible(t *testing.T) {
	t.Parallel()
	good := append(ownTemplates(t), wholeFiles...)
	templates := slices.Concat(good, wrongTemplates)
	written := runAnsible(t, templates)
	scope := testVariables(t)
	for i, text := range templates {
		got, err := render(text, scope)
		want, rendered := written[i]
		switch {
		case rendered != (i < len(good)):
			t.Errorf("%.60q is in the wrong list: that Ansible renders it is %v", text, rendered)
		case !rendered && err == nil:
			t.Errorf("%q fails in Ansible, and here gives %q", text, got)
		case rendered && err != nil:
			t.Errorf("%.60q: %v", text, err)
		case got != want:
			t.Errorf("%.60q differs:\n%s", text, udiff.Unified("Ansible", "here", want, got))
		}
	}
}

// runAnsible returns what the template module writes for each text that it does not fail on.
func runAnsible(t *testing.T, templates []string) map[int]string {
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("testdata")))
	for i, text := range templates {
		must(t, os.WriteFile(filepath.Join(dir, "templates", fmt.Sprint(i)), []byte(text), 0o600))
	}
	dest, err := json.Marshal(filepath.Join(dir, "{{ index }}.out"))
	must(t, err)
	play := fmt.Sprintf(`
- hosts: localhost
  connection: local
  gather_facts: false
  vars_files: [vars.yml]
  vars: {ansible_pipelining: true, ansible_remote_tmp: "{{ playbook_dir }}/tmp"}
  tasks:
    - template: {src: "{{ index }}", dest: %s}
      loop: "{{ range(%d) | list }}"
      loop_control: {loop_var: index}
      ignore_errors: true
`, dest, len(templates))
	must(t, os.WriteFile(filepath.Join(dir, "play.yml"), []byte(play), 0o600))
	labtest.Ansible(t, "ansible-playbook", filepath.Join(dir, "play.yml"))

	written := map[int]string{}
	for i := range templates {
		content, err := os.ReadFile(filepath.Join(dir, fmt.Sprintf("%d.out", i)))
		if !errors.Is(err, fs.ErrNotExist) {
			must(t, err)
			written[i] = string(content)
		}
	}
	return written
}
