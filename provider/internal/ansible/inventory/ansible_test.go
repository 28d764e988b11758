package inventory_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/provider/internal/ansible/inventory"
	"terraform.local/tfsystem/provider/internal/ansible/pyyaml"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
)

// samples has the path of the inventory in each archive of testdata.
var samples = map[string]string{"ini": "inventory/hosts", "folder": "inventory"}

func sample(t testing.TB, name string) map[string]string {
	t.Helper()
	archive, err := txtar.ParseFile(filepath.Join("testdata", name+".txtar"))
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{}
	for _, file := range archive.Files {
		files[file.Name] = string(file.Data)
	}
	return files
}

func write(t testing.TB, files map[string]string) (dir string) {
	t.Helper()
	dir = t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func load(t testing.TB, path string) *inventory.Inventory {
	t.Helper()
	loaded, err := inventory.Load(path)
	if err != nil {
		t.Fatal(err)
	}
	return loaded
}

// show writes a value with its types. Keys are sorted text, as in Ansible's JSON.
func show(value vars.Value) string {
	var parts []string
	switch value := value.(type) {
	case *vars.Dict:
		for key, item := range value.All() {
			parts = append(parts, fmt.Sprint(key, ":", show(item)))
		}
		slices.Sort(parts)
		return "{" + strings.Join(parts, " ") + "}"
	case []vars.Value:
		for _, item := range value {
			parts = append(parts, show(item))
		}
		return "[" + strings.Join(parts, " ") + "]"
	case vars.Template:
		return "template(" + value.Text + ")"
	case vars.Refused:
		return "refused"
	}
	return fmt.Sprintf("%T(%v)", value, value)
}

func variablesOf(loaded *inventory.Inventory, host string) map[string]string {
	shown := map[string]string{}
	for _, name := range loaded.VarNames(host) {
		value, _ := loaded.Var(host, name)
		shown[name] = show(value)
	}
	return shown
}

func dictAt(value vars.Value, keys ...string) *vars.Dict {
	dict, is := value.(*vars.Dict)
	if !is {
		return &vars.Dict{}
	}
	if len(keys) == 0 {
		return dict
	}
	inner, _ := dict.Get(keys[0])
	return dictAt(inner, keys[1:]...)
}

func compareVariables(t *testing.T, loaded *inventory.Inventory, path string) {
	listed, err := pyyaml.Load("ansible-inventory", labtest.Ansible(t, "ansible-inventory", "-i", path, "--list"))
	if err != nil {
		t.Fatal(err)
	}
	for _, host := range loaded.Hosts() {
		got := variablesOf(loaded, host)
		for key, want := range dictAt(listed, "_meta", "hostvars", host).All() {
			name := key.(string)
			if got[name] != show(want) {
				t.Errorf("%s of %s is %q, and in Ansible %q", name, host, got[name], show(want))
			}
			delete(got, name)
		}
		if len(got) > 0 {
			t.Errorf("%s has more than in Ansible: %v", host, got)
		}
	}
}

// layout is what ansible-inventory does not print.
type layout struct {
	Groups     map[string][]string
	GroupNames []string
	GroupsOf   [][]string
	Files      []string
}

func ansibleLayout(t *testing.T, path string) (l layout) {
	const ofEachHost = `groups.all | map("extract", hostvars, %q) | list`
	question := fmt.Sprintf(`{{ dict(Groups=groups, GroupNames=groups | list, GroupsOf=`+ofEachHost+`, Files=`+ofEachHost+`) }}`, "group_names", "inventory_file")
	args, err := json.Marshal(map[string]string{"msg": question})
	if err != nil {
		t.Fatal(err)
	}
	// The module debug connects to nothing.
	_, printed, _ := bytes.Cut(labtest.Ansible(t, "ansible", "-i", path, "localhost", "-c", "local", "-m", "debug", "-a", string(args)), []byte("=>"))
	if err := json.Unmarshal(printed, &struct{ Msg *layout }{&l}); err != nil {
		t.Fatalf("%v: %s", err, printed)
	}
	return l
}

// hasNoOrder names the samples' groups with grandchildren by several children, which Ansible takes from a set.
var hasNoOrder = map[string]bool{"folder/all": true}

func TestSameAsAnsible(t *testing.T) {
	for name, path := range samples {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := filepath.Join(write(t, sample(t, name)), path)
			loaded := load(t, path)
			compareVariables(t, loaded, path)

			want := ansibleLayout(t, path)
			for at, host := range want.Groups["all"] {
				if got := loaded.GroupsOf(host); !slices.Equal(got, want.GroupsOf[at]) {
					t.Errorf("%s is in %v, and in Ansible in %v", host, got, want.GroupsOf[at])
				}
				if got := loaded.File(host); got != want.Files[at] {
					t.Errorf("%s is from %s, and in Ansible from %s", host, got, want.Files[at])
				}
			}
			if got := loaded.GroupNames(); !slices.Equal(got, want.GroupNames) {
				t.Errorf("the groups are %v, and in Ansible %v", got, want.GroupNames)
			}
			groups := loaded.Groups()
			for group := range groups {
				if hasNoOrder[name+"/"+group] {
					groups[group] = slices.Sorted(slices.Values(groups[group]))
					slices.Sort(want.Groups[group])
				}
			}
			if !maps.EqualFunc(groups, want.Groups, slices.Equal) {
				t.Errorf("the members are\n%v, and in Ansible\n%v", groups, want.Groups)
			}
		})
	}
}
