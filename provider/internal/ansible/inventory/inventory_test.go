package inventory_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"terraform.local/tfsystem/provider/internal/ansible/inventory"
)

const vaulted = "$ANSIBLE_VAULT;1.1;AES256\n3031\n"

func TestErrorsNameThePlaceAndNoValue(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{"hosts", "[a]\nh pass = hunter2", "hosts:2: after a host come only name=value"},
		{"hosts", "h pass='hunter2", "hosts:1: a quote is not closed"},
		{"hosts", "h pass=hunter2 \\\n a=1", "hosts:1: the line ends in a backslash"},
		{"hosts", "[a]\npass=hunter2", "hosts:2: the line has a variable where a host's name belongs"},
		{"hosts", "a,b", "hosts:1: a host's name has a comma"},
		{"hosts", "[a]\n[a:vars]\npass: hunter2", "hosts:3: a line of [GROUP:vars] is name=value"},
		{"hosts", "[a]\n[b:vars]\npass=hunter2", "hosts:2: there is no group b"},
		{"hosts", "[a:children]\nb\nc", "hosts:2: there is no group b"},
		{"hosts", "[a:children]\nb\n[b:children]\na", "hosts:4: the group a cannot be a child of b"},
		{"hosts", "[a:children]\nall", "hosts:2: the group all cannot be a child"},
		{"hosts", "[a:Vars]", "hosts:1: after the colon"},
		{"hosts", "[a b]", "hosts:1: a section is"},
		{"hosts", "[all:vars]\nansible_group_priority=hunter2", "hosts:2: ansible_group_priority must be a whole number"},
		{"hosts", "h[5:1]", "hosts:1: a range is"},
		{"hosts", "h[1-5]", "hosts:1: a range is"},
		{"hosts", "h[1:5:0]", "hosts:1: a range is"},
		{"hosts", "h[01:100]", "hosts:1: a range that begins with a leading zero"},
		{"hosts", "h[1:5", "hosts:1: the brackets"},
		{"hosts", "h[0:9223372036854775807]", "hosts:1: an inventory may have at most 100000 hosts"},
		{"hosts", "h[1:999][1:999][1:999]", "hosts:1: an inventory may have at most 100000 hosts"},
		{"hosts", "a[1:60000]\nb[1:60000]", "hosts:2: an inventory may have at most 100000 hosts"},
		{"hosts", "h:65536", "hosts:1: the port is above 65535"},
		{"hosts", "h ansible_host=a\u00a0ansible_port=2", "hosts:1: the line holds U+00A0"},
		{"hosts", "h ansible_user=“hunter2”", "hosts:1: ansible_user holds U+201C"},
		{"hosts", "h ansible_port\u200b=2", "hosts:1: the variable's name holds U+200B"},
		{"hosts", "h ANSIBLE_PORT=2", "hosts:1: ANSIBLE_PORT has no effect"},
		{"hosts", "[all:vars]\nansible_user=hunter2 # why", "hosts:2: the comment after ansible_user"},
		{"hosts", "\n", "hosts: the file is empty"},
		{"site.yml", "- hosts: all", "site.yml: a YAML inventory is a mapping of groups"},
		{"hosts", "web–1", "hosts:1: the host's name holds U+2013"},
		{"hosts", "h\ncaf\xe9", "hosts:2: this is not UTF-8"},
		{"hosts", "all:\n  hosts:\n\th:", "line 3 is indented with a tab"},
		{"hosts", vaulted, "hosts: the file is encrypted with Ansible Vault"},
		{"hosts.ini", "all:\n  hosts:", "its name must end in .yml"},
		{"hosts.toml", "[a]", "TOML is not supported"},
		{"ec2.py", "#!/bin/sh\necho hunter2", "ansible-inventory -i SOURCE --list --yaml --export"},
		{"aws.yml", "\nplugin: hunter2", "aws.yml:2: this configures a plugin"},
		{"list.json", `{"_meta": {}}`, "list.json:1: this is the output of a dynamic inventory"},
		{"a.yml", "---", "a.yml: a YAML inventory is a mapping of groups"},
		{"a.yml", "a:\nb: hunter2", "a.yml:2: a group must be a mapping"},
		{"a.yml", "a:\n  host:\n    h:", "a.yml:2: the group a may have only hosts"},
		{"a.yml", "a:\n  hosts:\n    - h", "a.yml:2: hosts must be a mapping"},
		{"a.yml", "a:\n  hosts:\n    h:\n    010:", "YAML reads the host's name as a number"},
		{"a.yml", "a:\n  hosts:\n    h:\n    i: pass=hunter2", "a.yml:4: variables must be a mapping"},
		{"a.yml", "a:\n  children:\n    a:", "a.yml:3: the group a cannot be a child of a"},
		{"a.yml", "all: {hosts: {a: }}\na:", "a names both a group and a host"},
		{"group_vars", "a: 1", "group_vars: this must be a folder"},
		{"group_vars/all/vault.yml", vaulted, "vault.yml: the file is encrypted with Ansible Vault"},
		{"group_vars/all", "# INI\npass=hunter2", "all:2: variables must be a mapping"},
		{"host_vars/base.yml", "a: 1\n\u00a0b: hunter2", "base.yml:2: the variable's name holds U+00A0"},
	} {
		_, err := inventory.Load(write(t, map[string]string{"0.ini": "base", c.file: c.content}))
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s with %q: got %v, want %s", c.file, c.content, err, c.want)
		}
	}
}

func TestNothingToReadIsAnError(t *testing.T) {
	dir := write(t, map[string]string{"ignored/hosts.txt": "h", "broken/hosts": "h", "broken/host_vars/other": ""})
	if err := os.Symlink("gone", filepath.Join(dir, "broken/host_vars/h.yml")); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{"ignored": "has no inventory file", "broken": "h.yml: no such file", "missing": "missing: no such file"} {
		if _, err := inventory.Load(filepath.Join(dir, path)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}

func TestWhatCannotBeSuppliedStillWins(t *testing.T) {
	dir := write(t, map[string]string{
		"hosts":          "h set={1,2} complex=1+2j\n[all:vars]\npass=default\nset=default\ncomplex=default",
		"group_vars/all": "pass: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  3031",
	})
	loaded := load(t, filepath.Join(dir, "hosts"))
	if got := fmt.Sprint(variablesOf(loaded, "h")); got != "map[complex:refused pass:refused set:refused]" {
		t.Errorf("got %s", got)
	}
	if _, has := loaded.Var("stranger", "pass"); has {
		t.Error("a host that is not in the inventory has its variables")
	}
}

func describe(loaded *inventory.Inventory) string {
	text := fmt.Sprintln(loaded.Groups())
	for _, host := range loaded.Hosts() {
		text += fmt.Sprintln(host, variablesOf(loaded, host))
	}
	return text
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	crlf := strings.NewReplacer("\n", "\r\n").Replace
	for name, path := range samples {
		want := describe(load(t, filepath.Join(write(t, sample(t, name)), path)))
		for variant, save := range map[string]func(string) string{
			"CRLF":             crlf,
			"CR":               strings.NewReplacer("\n", "\r").Replace,
			"byte order mark":  func(text string) string { return "\ufeff" + text },
			"no final newline": func(text string) string { return strings.TrimSuffix(text, "\n") },
			"blank lines":      func(text string) string { return "\n  \n" + text + "\n\n" },
			"tabs":             strings.NewReplacer(" ansible_port=", "\tansible_port=", "\nlonely", "\n\tlonely\t", "ansible_port: ", "ansible_port:\t").Replace,
			"UTF-16": func(text string) string {
				encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(text))
				return encoded
			},
		} {
			files := sample(t, name)
			for file, content := range files {
				files[file] = save(content)
			}
			if got := describe(load(t, filepath.Join(write(t, files), path))); got != want {
				t.Errorf("%s with %s:\n%s\nwant:\n%s", name, variant, got, want)
			}
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(sample(f, "ini")["inventory/hosts"])
	f.Add(sample(f, "folder")["inventory/10-base.yml"])
	path := filepath.Join(f.TempDir(), "hosts")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		loaded, err := inventory.Load(path)
		if err != nil {
			if !strings.HasPrefix(err.Error(), path+":") {
				t.Fatalf("the error names no file: %v", err)
			}
			return
		}
		for group, members := range loaded.Groups() {
			for _, host := range members {
				if group != "all" && !slices.Contains(loaded.GroupsOf(host), group) {
					t.Fatalf("%s is a member of %s, but has the groups %v", host, group, loaded.GroupsOf(host))
				}
			}
		}
	})
}

// BenchmarkLoad has 10,000 hosts in 100 groups, with 7,000 variables in group_vars.
func BenchmarkLoad(b *testing.B) {
	variables := func(count int) string {
		var text strings.Builder
		for n := range count {
			fmt.Fprintf(&text, "name%d: {port: %[1]d, url: 'https://{{ inventory_hostname }}'}\n", n)
		}
		return text.String()
	}
	var hosts strings.Builder
	files := map[string]string{"group_vars/all.yml": variables(2000), "host_vars/web0-0.yml": variables(10)}
	for group := range 100 {
		files[fmt.Sprintf("group_vars/rack%d.yml", group)] = variables(50)
		fmt.Fprintf(&hosts, "[rack%d]\n", group)
		for n := range 100 {
			fmt.Fprintf(&hosts, "web%d-%d ansible_host=10.0.%[1]d.%[2]d ansible_port=22 ansible_user=deploy\n", group, n)
		}
	}
	files["hosts"] = hosts.String()
	dir := write(b, files)
	b.ReportAllocs()
	for b.Loop() {
		load(b, dir)
	}
}
