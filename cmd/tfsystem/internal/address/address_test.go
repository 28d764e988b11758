package address

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"testing"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/deploy/lab/labtest"
)

// state has one resource with the id ID, which continues OLD.
func state(t *testing.T, module, key string) []byte {
	private, err := json.Marshal(map[string][]byte{"ledger": []byte(`{"version":2,"salt":"ID","lineage":"OLD"}`)})
	must(t, err)
	quoted, err := json.Marshal(private)
	must(t, err)
	return fmt.Appendf(nil, `{"version":4,"terraform_version":"1.14.0","serial":1,"lineage":"x","resources":[{%s"mode":"managed","type":"system_cmd","name":"a",
		"provider":"provider[\"example.com/x/system\"]","instances":[{%s"schema_version":0,"attributes":{},"private":%s}]}]}`, module, key, quoted)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, want string) {
	t.Helper()
	book := Open(t.Context())
	for id, want := range map[string]string{"ID": want, "OLD": want, "other": "cmd echo"} {
		if got := book.Name(summary.Thing{Kind: "cmd", Key: "echo", ResourceID: id}).String(); got != want {
			t.Errorf("%s is called %s, and not %s", id, got, want)
		}
	}
}

func TestLocalStates(t *testing.T) {
	t.Chdir(t.TempDir())
	expect(t, "cmd echo")
	must(t, os.WriteFile("terraform.tfstate", []byte("{ half written"), 0o600))
	must(t, os.WriteFile("terraform.tfstate.backup", state(t, "", `"index_key":3,`), 0o600))
	expect(t, "system_cmd.a[3]")
	must(t, os.WriteFile("terraform.tfstate", state(t, `"module":"module.web[0]",`, `"index_key":"a\"${b}",`), 0o600))
	expect(t, `module.web[0].system_cmd.a["a\"$${b}"]`)

	t.Setenv("TF_WORKSPACE", "prod")
	expect(t, "cmd echo")
	must(t, os.MkdirAll("terraform.tfstate.d/prod", 0o700))
	must(t, os.WriteFile(filepath.Join("terraform.tfstate.d", "prod", "terraform.tfstate"), state(t, "", ""), 0o600))
	expect(t, "system_cmd.a")
}

func TestStateOfABackend(t *testing.T) {
	_, err := exec.LookPath("terraform")
	labtest.Require(t, err == nil, "terraform is not installed")
	var kept atomic.Pointer[[]byte]
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if text := kept.Load(); text != nil {
			_, _ = w.Write(*text)
		} else {
			http.NotFound(w, r)
		}
	}))
	defer backend.Close()
	t.Chdir(t.TempDir())
	t.Setenv("CHECKPOINT_DISABLE", "1")
	must(t, os.WriteFile("main.tf", fmt.Appendf(nil, "terraform {\nbackend \"http\" {\naddress = %q\nretry_max = 0\n}\n}\n", backend.URL), 0o600))
	if printed, err := exec.CommandContext(t.Context(), "terraform", "init").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, printed)
	}
	kept.Store(new(state(t, "", "")))
	expect(t, "system_cmd.a")
	backend.Close()
	expect(t, "cmd echo")
}
