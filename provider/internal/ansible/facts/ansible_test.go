package facts_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/provider/internal/ansible/facts"
	"terraform.local/tfsystem/provider/internal/ansible/pyyaml"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
	"terraform.local/tfsystem/schemas/kinds"
)

// setup returns ansible_facts as a template sees them, in their order.
func setup(t *testing.T, host *lab.Host, user string) *vars.Dict {
	dir := t.TempDir()
	login, err := json.Marshal(map[string]any{
		"ansible_port": host.Port, "ansible_user": user, "ansible_private_key_file": host.KeyFile, "ansible_pipelining": true,
		"ansible_ssh_args":           "-F /dev/null -o IdentitiesOnly=yes -o UserKnownHostsFile=" + filepath.Join(dir, "known_hosts"),
		"ansible_python_interpreter": "/usr/bin/python3", "ansible_ssh_timeout": 120,
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range map[string]string{
		"known_hosts": fmt.Sprintf("[%s]:%d %s\n", host.Address, host.Port, host.HostKey),
		"hosts.yml":   fmt.Sprintf("all: {hosts: {%s: %s}}", host.Address, login),
		"play.yml":    `[{hosts: all, gather_timeout: 120, tasks: [{debug: {msg: "{{ ansible_facts | to_json }}"}}]}]`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	_, printed, _ := bytes.Cut(labtest.Ansible(t, "ansible-playbook", "-i", filepath.Join(dir, "hosts.yml"), filepath.Join(dir, "play.yml")), []byte("=>"))
	var result struct{ Msg string }
	if err := json.NewDecoder(bytes.NewReader(printed)).Decode(&result); err != nil {
		t.Fatalf("%v: %s", err, printed)
	}
	gathered, err := pyyaml.LoadData("setup", []byte(result.Msg))
	if err != nil {
		t.Fatal(err)
	}
	return gathered.(*vars.Dict)
}

// givenKeys lists those of some whose value in ours is not refused.
func givenKeys(some, ours *vars.Dict) (keys []string) {
	for key := range some.All() {
		value, _ := ours.Get(key)
		if _, isRefused := value.(vars.Refused); !isRefused {
			keys = append(keys, key.(string))
		}
	}
	return keys
}

// compare allows a refusal in place of any value, and no other difference.
func compare(t *testing.T, name string, got, want vars.Value) {
	switch got := got.(type) {
	case vars.Refused:
		return
	case *vars.Dict:
		if want, is := want.(*vars.Dict); is {
			if !slices.Equal(givenKeys(got, got), givenKeys(want, got)) {
				t.Errorf("%s has %v, and in Ansible %v", name, givenKeys(got, got), givenKeys(want, got))
			}
			for key, value := range got.All() {
				other, _ := want.Get(key)
				compare(t, fmt.Sprint(name, ".", key), value, other)
			}
			return
		}
	case []vars.Value:
		if want, is := want.([]vars.Value); is && len(got) == len(want) {
			for at := range got {
				compare(t, fmt.Sprint(name, ".", at), got[at], want[at])
			}
			return
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s is %#v, and in Ansible %#v", name, got, want)
	}
}

func compareAll(t *testing.T, got, want *vars.Dict) {
	interfaces, _ := want.Get("interfaces")
	slices.SortFunc(interfaces.([]vars.Value), func(a, b vars.Value) int { return strings.Compare(a.(string), b.(string)) })
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(givenKeys(got, got), givenKeys(want, got))))) {
		ours, _ := got.Get(name)
		theirs, _ := want.Get(name)
		if name != "local" && name != "_ansible_facts_gathered" {
			compare(t, name, ours, theirs)
		}
	}
	for key := range want.All() {
		if name := strings.TrimPrefix(key.(string), "ansible_"); !facts.IsName(name) && name != "_ansible_facts_gathered" {
			t.Errorf("%s does not pass for a fact", name)
		}
	}
	for name := range strings.FieldsSeq(`distribution os_family hostname fqdn architecture default_ipv4 interfaces lo memtotal_mb processor_vcpus
		service_mgr pkg_mgr virtualization_type selinux lsb user_id dns`) {
		if !slices.Contains(givenKeys(got, got), name) {
			t.Errorf("%s is not given", name)
		}
	}
}

// The name is in /etc/hosts, so that neither tool asks a name server.
const prepare = `sed -i '$s/ \(.*\)/ \1 \1.example.test/' /etc/hosts
printf '%s\n' 'search a.test b.test' 'nameserver 127.0.0.1' '; none' 'options ndots:2 rotate' 'nameserver ::1' >/etc/resolv.conf
printf '%s\n' DISTRIB_ID=Lab DISTRIB_RELEASE=1.2 'DISTRIB_DESCRIPTION="A lab"' >/etc/lsb-release`

func TestSameAsAnsible(t *testing.T) {
	flavors := []lab.Flavor{lab.Debian}
	if lab.Everywhere() {
		flavors = []lab.Flavor{lab.Debian, lab.Systemd, lab.OpenRC, lab.Current, lab.RedHat, lab.Hardened, lab.Doas, lab.VM}
	}
	for _, flavor := range flavors {
		t.Run(flavor.String(), func(t *testing.T) {
			r := rig.Start(t, lab.Options{Flavor: flavor})
			r.Prints("rm -f /etc/resolv.conf\n"+prepare, "")
			for _, user := range []string{"plain", "root"} {
				compareAll(t, facts.Of(rig.Before[kinds.FactsState](r, r.As(user).Observe(kinds.Facts{}))), setup(t, r.Host, user))
			}
		})
	}
}
