package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/cluster"
	"terraform.local/tfsystem/deploy/lab/scenario"
)

const sharedReplayConfig = `
variable "key_file" {}

provider "system" {
  project   = %q
  host      = "app"
  sudo      = true
  queue     = %s
  ssh       = { private_key_file = var.key_file }
  inventory = { app = { address = "deploy@%s" } }
}

resource "system_file" "large" {
  path    = %q
  content = %q
}
`

// TestReplayOnASharedQueue has content so large that it lies in the object store, in the history and on its way back.
// Another team uses the queue and the host too.
func TestReplayOnASharedQueue(t *testing.T) {
	t.Parallel()
	w := scenario.NewWorkspace(t, scenario.Terraform)
	host, content := w.Host("web", lab.Options{}), strings.Repeat("content ", 10_000)
	queue, err := cluster.Start(t.Context(), cluster.Options{Program: filepath.Join(scenario.BinDir(), "tfsystem"), Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer queue.Close()
	if err := queue.AddWorkers(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	loseState := func() { must(t, os.Remove(filepath.Join(w.Dir, "terraform.tfstate"))) }
	w.WriteFile("main.tf", fmt.Sprintf(sharedReplayConfig, "theirs", queue.Queue(), host.Endpoint(), "/srv/theirs", "their password"))
	w.Apply()
	loseState()
	w.WriteFile("main.tf", fmt.Sprintf(sharedReplayConfig, "ours", queue.Queue(), host.Endpoint(), "/srv/large", content))
	w.Apply()
	loseState()
	h := historian{T: t, w: w}
	if recovered := h.tfsystem("recover"); !strings.Contains(recovered, "to = system_file.large") || strings.Contains(recovered, "their") {
		t.Errorf("this project recovers:\n%s", recovered)
	}
	if recovered := h.tfsystem("recover", "--all-projects"); !strings.Contains(recovered, "their password") {
		t.Errorf("all projects recover:\n%s", recovered)
	}
	if err := host.Rebuild(t.Context()); err != nil {
		t.Fatal(err)
	}

	if listed := h.tfsystem("state", "--server", queue.URL(), "--keys", string(queue.Keys.Folder(keys.Auditor))); !strings.Contains(listed, "/srv/large   present") {
		t.Errorf("an auditor sees:\n%s", listed)
	}
	h.tfsystem("replay", "--server", queue.URL(), "--keys", string(queue.Keys.Folder(keys.Provider)),
		"--host", "app", "--private-key-file", host.KeyFile, "--accept-new-host-key", "--apply")
	if held, err := host.ReadFile("/srv/large"); string(held) != content {
		t.Errorf("the replay wrote %d bytes of %d: %v", len(held), len(content), err)
	}
	if _, err := host.ReadFile("/srv/theirs"); err == nil {
		t.Error("the replay wrote another project's file")
	}
}
