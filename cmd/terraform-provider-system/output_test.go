package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/scenario"
)

// Three hosts pass the bound for all, as 64 would.
func TestAFleetsOutputIsBoundedAndItsOutcomesStay(t *testing.T) {
	t.Parallel()
	w := scenario.NewWorkspace(t, scenario.Terraform)
	for _, name := range []string{"loud1", "loud2", "loud3"} {
		w.Host(name, lab.Options{})
	}
	must(t, w.Host("quiet", lab.Options{}).WriteFile("/etc/quiet", nil, 0o644))
	w.WriteFile("main.tf", `
resource "system_cmd" "chatty" {
  hosts         = ["loud1", "loud2", "loud3", "quiet"]
  command       = "[ -e /etc/quiet ] || head -c 3000000 /dev/zero | tr '\\0' x | tee /dev/stderr; printf end; exit 3"
  ok_exit_codes = [3]
}`)
	if said := w.Apply().Stdout; !strings.Contains(said, "loud1, loud2, loud3: cmd: printed more than is kept") {
		t.Errorf("there is no warning in\n%s", said)
	}
	type outcome struct {
		Stdout, Stderr string
		ExitCode       int `json:"exit_code"`
	}
	var state struct {
		Resources []struct {
			Instances []struct {
				Attributes struct {
					ByHost map[string]outcome `json:"by_host"`
				}
			}
		}
	}
	stored, err := os.ReadFile(filepath.Join(w.Dir, "terraform.tfstate"))
	must(t, err)
	must(t, json.Unmarshal(stored, &state))
	share := strings.Repeat("x", (16<<20-len("end"))/6)
	want := map[string]outcome{"loud1": {share, share, 3}, "loud2": {share, share, 3}, "loud3": {share, share, 3}, "quiet": {"end", "", 3}}
	if got := state.Resources[0].Instances[0].Attributes.ByHost; !reflect.DeepEqual(got, want) {
		for host, kept := range got {
			t.Logf("%s has %d and %d bytes, and exit code %d", host, len(kept.Stdout), len(kept.Stderr), kept.ExitCode)
		}
		t.Errorf("want %d bytes of each loud stream, and all of the quiet host", len(share))
	}
}
