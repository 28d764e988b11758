package settings_test

import (
	"errors"
	"strings"
	"testing"

	"terraform.local/tfsystem/provider/internal/ansible/hostvars"
	"terraform.local/tfsystem/provider/internal/ansible/jinja"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// The texts are those of ansible-playbook.
func TestWhatATemplateSees(t *testing.T) {
	s := withAnsible(t, map[string]string{
		"hosts": "[web]\na.example.com port=1 shared=inventory\nold ansible_ssh_host=10.0.0.1 ansible_ssh_user=u\n[other]\nc\n[prod:children]\nweb\n" +
			"[all:vars]\nurl={{ inventory_hostname }}:{{ port | default(0) }}\n",
	}, "")
	task := &hostvars.Task{Inventory: s.Variables(), Vars: &vars.Dict{}, Defaults: &vars.Dict{}, Facts: func(string) *vars.Dict { return nil }}
	task.Vars.Set("port", int64(2))
	task.Defaults.Set("shared", "default")
	render := func(host, text string) (string, error) {
		template, err := jinja.Parse(vars.Origin{File: "t", Line: 1}, text)
		if err != nil {
			t.Fatal(err)
		}
		return template.Render(task.Scope(host), nil)
	}
	for _, c := range [][3]string{
		{"a.example.com", "{{ inventory_hostname_short }} {{ group_names }} {{ shared }}", "a ['prod', 'web'] inventory"},
		{"a.example.com", "{{ url }} {{ hostvars[inventory_hostname].url }}", "a.example.com:2 a.example.com:1"},
		{"c", "{{ shared }} {{ hostvars.c.shared is defined }}", "default False"},
		{"c", "{{ hostvars | join(' ') }}, {{ groups.all | join(' ') }}", "a.example.com old c, c a.example.com old"},
		{"c", "{{ ansible_host }} {{ ansible_connection }} {{ ansible_user is defined }} {{ hostvars.c.ansible_host is defined }}", "c ssh False False"},
		{"old", "{{ ansible_host }} {{ ansible_user }}", "10.0.0.1 u"},
	} {
		if got, err := render(c[0], c[1]); got != c[2] || err != nil {
			t.Errorf("%s on %s: got %q, %v", c[1], c[0], got, err)
		}
	}
	for _, name := range []string{"role_path", "ansible_ssh_args"} {
		if _, err := render("c", "{{ "+name+" | default('') }}"); err == nil || !strings.Contains(err.Error(), "set it in vars") {
			t.Errorf("%s: got %v", name, err)
		}
	}
	_, err := render("c", "{% for h in groups.web %}{{ hostvars[h].ansible_fqdn | default('') }}{% endfor %}")
	if lack, is := errors.AsType[*hostvars.LacksFacts](err); !is || lack.Host != "a.example.com" || len(lack.Peers) != 2 {
		t.Errorf("without facts: got %v", err)
	}
}
