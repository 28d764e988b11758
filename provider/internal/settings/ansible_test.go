package settings_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/tfsystem/provider/internal/settings"
)

// withAnsible reads a provider block that has an inventory of these files, and then the given attributes.
func withAnsible(t *testing.T, files map[string]string, more string, unknown ...string) *settings.Settings {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return mustRead(t, fmt.Sprintf(`{"ansible_inventory": %q %s}`, dir, more), unknown...)
}

func describe(host settings.Host) string {
	if host.Fault != nil {
		return host.Fault.Message
	}
	access, _ := json.Marshal(host.Access)
	return fmt.Sprintf("%s sudo=%t %s", host.Target.Address, host.Target.Sudo, access)
}

func TestTheWayToAnAnsibleHost(t *testing.T) {
	for _, c := range []struct{ variables, block, want string }{
		{``, ``, ` sudo=false {}`},
		{`ansible_host=10.0.0.1 ansible_user=u ansible_port=23 ansible_become=yes`, ``, `10.0.0.1 sudo=true {"ssh":{"user":"u","port":23}}`},
		{`ansible_host=a ansible_ssh_host=b ansible_ssh_private_key_file=k`, ``, `b sudo=false {"ssh":{"private_key_file":"k"}}`},
		{`ansible_host="{{ inventory_hostname }}.{{ zone }}" zone=eu`, ``, `h.eu sudo=false {}`},
		{`ansible_user=u ansible_become=false`, `, "sudo": true, "ssh": {"user": "other", "port": 24}`, ` sudo=false {"ssh":{"user":"u","port":24}}`},
		{`ansible_host=a ansible_port=23 ansible_user=u`, `, "inventory": {"h": {"address": "b", "ssh": {"port": 25}}}`, `b sudo=false {"ssh":{"user":"u","port":25}}`},
		{`ansible_become_password=p ansible_become_method=doas`, ``, ` sudo=false {"sudo_password":"p","sudo_method":"doas"}`},
		{`ansible_connection=local ansible_host=a`, ``, `local sudo=false {}`},
		{`ansible_ssh_common_args='-o ProxyJump=u@a:23,b -oStrictHostKeyChecking=yes -C'`, ``, ` sudo=false {"ssh":{"host_key_policy":"strict","jump":["u@a:23","b"]}}`},
		{`ansible_ssh_extra_args='-J a -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null'`, ``, ` sudo=false {"ssh":{"jump":["a"]}}`},
		{`ansible_ssh_common_args='-o ProxyCommand=x'`, `, "ssh": {"jump": ["a"]}`, ` sudo=false {"ssh":{"jump":["a"]}}`},

		{`ansible_ssh_common_args='-o ProxyCommand=x'`, ``, `ProxyCommand is not supported`},
		{`ansible_ssh_args='-p 23'`, ``, `-p is not supported`},
		{`ansible_ssh_args='-o HostName=other'`, ``, `HostName is not supported`},
		{`ansible_connection=docker`, ``, `only ssh and local`},
		{`ansible_host=local`, ``, `the machine that runs Terraform`},
		{`ansible_host=-oProxyCommand=x`, ``, `neither a host name`},
		{`ansible_host="{{ nowhere }}"`, ``, `nowhere`},
		{`ansible_host=""`, ``, `ansible_host`},
		{`ansible_host=10.10`, ``, `put it in quotes`},
		{`ansible_port=ssh`, ``, `must be a number`},
		{`ansible_become=maybe`, ``, `must be true or false`},
		{`ansible_become_user=postgres`, ``, `only root`},
		{`ansible_become_method=su`, ``, `only sudo and doas`},
	} {
		host := withAnsible(t, map[string]string{"hosts": "h " + c.variables}, c.block).Host("h")
		if got := describe(host); got != c.want && (host.Fault == nil || strings.Contains(c.want, "sudo=") || !strings.Contains(got, c.want)) {
			t.Errorf("%s%s:\n got %s\nwant %s", c.variables, c.block, got, c.want)
		}
	}
}

func TestAVaultedPasswordYieldsToTheProviders(t *testing.T) {
	files := map[string]string{"hosts": "h", "host_vars/h.yml": "ansible_become_password: !vault |\n  $ANSIBLE_VAULT;1.1;AES256\n  3030\n"}
	if got := describe(withAnsible(t, files, "").Host("h")); !strings.Contains(got, "Ansible Vault") {
		t.Errorf("alone: %s", got)
	}
	if got := describe(withAnsible(t, files, `, "sudo_password": "p"`).Host("h")); got != ` sudo=false {"sudo_password":"p"}` {
		t.Errorf("with sudo_password: %s", got)
	}
}

var layered = map[string]string{
	"hosts":              "[web]\nw1 ansible_host=10.0.0.1\nw2\n[db]\nd1\n[app:children]\nweb\n",
	"group_vars/web.yml": "ansible_user: www",
}

func TestTheProvidersGroupsJoinAnsibles(t *testing.T) {
	s := withAnsible(t, layered, `, "groups": {"web": ["new", "root@w1"], "both": ["@db", "@app"]}, "inventory": {"d1": {"gone": true}}`)
	for group, want := range map[string]string{"web": "new root@w1", "app": "new w1", "both": "new w1", "db": ""} {
		if got, err := s.Members([]string{"@" + group}); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, %v", group, got, err)
		}
	}
	for name, want := range map[string]string{
		"new": ` sudo=false {"ssh":{"user":"www"}}`, "root@w1": `10.0.0.1 sudo=false {"ssh":{"user":"www"}}`, "w2": ` sudo=false {}`,
	} {
		if got := describe(s.Host(name)); got != want {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestAnUnknownMemberLeavesTheOtherHostsKnown(t *testing.T) {
	s := withAnsible(t, layered, `, "groups": {"web": ["w1", "later"]}`, "groups.web.1")
	for group, known := range map[string]bool{"web": false, "app": false, "all": false, "db": true} {
		if _, err := s.Members([]string{"@" + group}); errors.Is(err, settings.ErrUnknown) == known {
			t.Errorf("%s: got %v", group, err)
		}
	}
	if s.Host("w1").Certainty != settings.Known {
		t.Error("w1 is not known")
	}
	if withAnsible(t, layered, `, "groups": {"web": []}`, "groups.web").Host("w1").Certainty == settings.Known {
		t.Error("w1 is known, though it may have the variables of web or not")
	}
}
