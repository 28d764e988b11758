package scenario

import (
	"encoding/base64"
	"encoding/hex"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/deploy/lab"
)

// The harness is tested with the engines' built-in resources, so that it needs no provider.
func TestMain(m *testing.M) {
	var err error
	if binDir, err = os.MkdirTemp("", "tfsystem-bin-"); err != nil {
		panic(err)
	}
	defer os.Remove(binDir)
	m.Run()
}

func TestCommands(t *testing.T) { Run(t, "testdata") }

func TestWorkspace(t *testing.T) {
	w := NewWorkspace(t, Terraform)
	host := w.Host("web", lab.Options{Flavor: lab.Rootless})
	w.WriteFile("versions.tf", "")
	w.WriteFile("main.tf", `
		variable "web_address" {}
		resource "terraform_data" "a" { input = var.web_address }`)
	if plan, changes := w.Plan(); !changes || !strings.Contains(plan.Stdout, host.Address) {
		t.Errorf("first plan:\n%s", plan.Stdout)
	}
	w.Apply()
	if plan, changes := w.Plan(); changes {
		t.Errorf("second plan:\n%s", plan.Stdout)
	}
	if result := w.Destroy(); !strings.Contains(result.Stdout, "1 destroyed") {
		t.Errorf("destroy:\n%s", result.Stdout)
	}
}

func TestFindMarker(t *testing.T) {
	dir := t.TempDir()
	if _, err := FindMarker("long enough", dir); err == nil {
		t.Error("searching no files succeeded")
	}
	encoders := []func([]byte) string{
		func(raw []byte) string { return string(raw) },
		hex.EncodeToString, base64.StdEncoding.EncodeToString, base64.URLEncoding.EncodeToString,
	}
	rapid.Check(t, func(t *rapid.T) {
		marker := rapid.StringN(minMarker, -1, -1).Draw(t, "marker")
		text := rapid.String().Draw(t, "before") + marker + rapid.String().Draw(t, "after")
		encode := rapid.SampledFrom(encoders).Draw(t, "encoding")
		if err := os.WriteFile(filepath.Join(dir, "log"), []byte(encode([]byte(text))), 0o600); err != nil {
			t.Fatal(err)
		}
		if found, err := FindMarker(marker, dir); len(found) != 1 {
			t.Fatalf("found in %q, %v", found, err)
		}
	})
}
