package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/cluster"
	"terraform.local/tfsystem/deploy/lab/scenario"
	"terraform.local/tfsystem/schemas"
)

const erasedConfig = `
variable "key_file" {}
variable "busy" { default = 0 }

provider "system" {
  sudo      = true
  queue     = %[1]s
  ssh       = { private_key_file = var.key_file }
  inventory = { leaky = { address = "deploy@%[2]s" }, sound = { address = "deploy@%[2]s" } }
}

resource "system_cmd" "leak" {
  host      = "leaky"
  command   = "echo leaked-MARKER"
  sensitive = false
}

resource "system_file" "large" {
  for_each = toset(["leaky", "sound"])
  host     = each.key
  path     = "/srv/${each.key}"
  content  = join("", [for n in range(1000) : "${each.key} ${sha256(n)}\n"])
}

resource "system_cmd" "busy" {
  count   = var.busy
  host    = "sound"
  command = "echo ran >>/srv/runs; until test -e /srv/go; do echo waiting; sleep 0.05; done"
}
`

// TestEraseOnThreeNodes has one node down at the first try, and an apply that writes to the history during the second.
func TestEraseOnThreeNodes(t *testing.T) {
	t.Parallel()
	w, dir := scenario.NewWorkspace(t, scenario.Terraform), t.TempDir()
	host, h, program := w.Host("web", lab.Options{}), historian{T: t, w: w}, filepath.Join(scenario.BinDir(), "tfsystem")
	queue, err := cluster.Start(t.Context(), cluster.Options{Program: program, Dir: dir})
	must(t, err)
	defer queue.Close()
	must(t, queue.AddWorkers(t.Context(), 1))
	as := func(role keys.Role, args ...string) []string {
		return append(args, "--server", queue.URL(), "--keys", string(queue.Keys.Folder(role)))
	}
	w.WriteFile("main.tf", fmt.Sprintf(erasedConfig, queue.Queue(), host.Endpoint()))
	w.Apply()
	traces := append(sealedPieces(t, h.tfsystem(as(keys.Auditor, "history", "export", "--host", "leaky")...)), "leaked-MARKER")
	listJobs := func() (ids string) {
		for line := range strings.Lines(h.tfsystem(as(keys.Auditor, "jobs", "--json", "--status", "changed")...)) {
			ids += strings.Split(line, `"`)[3] + " "
		}
		return ids
	}
	order := listJobs()

	filesWith := func(trace string, node *cluster.Node) string {
		for {
			if files, err := scenario.FindMarker(trace, filepath.Join(dir, node.Name)); !errors.Is(err, fs.ErrNotExist) {
				must(t, err)
				return strings.Join(files, "\n")
			}
		}
	}
	expectNowhere := func(nodes ...*cluster.Node) {
		t.Helper()
		for _, node := range nodes {
			for _, trace := range traces {
				if files := filesWith(trace, node); files != "" {
					t.Errorf("%q is in\n%s", trace, files)
				}
			}
		}
	}
	for _, node := range queue.Nodes {
		for _, trace := range traces {
			if files := filesWith(trace, node); !strings.Contains(files, "/streams/") || !strings.Contains(files, "/_js_/") {
				t.Fatalf("before the erase, %q should be in a stream and a Raft log of %s, and is in\n%s", trace, node.Name, files)
			}
		}
	}

	down, erase := queue.Nodes[2], as(keys.Broker, "history", "erase", "--host", "leaky")
	down.Kill()
	said, err := exec.CommandContext(t.Context(), program, erase...).CombinedOutput()
	if err == nil || !strings.Contains(string(said), "the node node3 does not answer") || strings.Contains(string(said), "no file") {
		t.Fatalf("with a node down: %v\n%s", err, said)
	}
	expectNowhere(queue.Nodes[:2]...)
	must(t, down.Start())
	must(t, queue.AwaitNodes(t.Context()))
	if filesWith("leaked-MARKER", down) == "" {
		t.Error("the node that was down has lost its copies by itself, so the second erase proves nothing")
	}

	applying := w.Start("apply", "-auto-approve", "-var", "busy=1")
	h.run(host, "timeout 120 sh -c 'until test -e /srv/runs; do sleep 0.1; done'")
	if said := h.tfsystem(erase...); !strings.Contains(said, "in no file of node1, node2, node3") {
		t.Errorf("the second erase says:\n%s", said)
	}
	expectNowhere(queue.Nodes...)
	h.run(host, "touch /srv/go")
	if result := applying.Wait(); result.ExitCode != 0 || len(h.run(host, "cat /srv/runs")) != 1 {
		t.Errorf("the apply beside the erase: %+v", result)
	}

	for _, node := range queue.Nodes {
		node.Kill()
	}
	for _, node := range queue.Nodes {
		must(t, node.Start())
	}
	must(t, queue.AwaitNodes(t.Context()))
	must(t, queue.AwaitWorkers(t.Context()))
	expectNowhere(queue.Nodes...)
	if got := listJobs(); !strings.HasPrefix(got, order) || len(strings.Fields(got)) != len(strings.Fields(order))+1 {
		t.Errorf("the jobs were %s and are %s", order, got)
	}
	h.run(host, "mv /srv/sound /srv/was; rm /srv/leaky")
	replay := func(name string) string {
		return h.tfsystem(as(keys.Provider, "replay", "--host", name, "--private-key-file", host.KeyFile, "--apply")...)
	}
	if said := replay("leaky") + replay("sound"); !strings.Contains(said, "/srv/leaky: left out: it was erased") {
		t.Errorf("the replays say:\n%s", said)
	}
	h.run(host, "cmp /srv/sound /srv/was; test ! -e /srv/leaky")
	must(t, queue.Crashes())
}

// sealedPieces returns some bytes of each sealed spec of an export, and the names of its objects.
func sealedPieces(t *testing.T, export string) (pieces []string) {
	for text := range strings.Lines(export) {
		var line struct {
			Object string
			Data   []byte
			Event  schemas.Event
		}
		must(t, json.Unmarshal([]byte(text), &line))
		if line.Object != "" {
			pieces = append(pieces, line.Object)
		} else if claim := line.Event.Claim; claim != nil {
			line.Data = claim.SealedSpec.Data
		}
		if line.Data != nil {
			pieces = append(pieces, string(line.Data[30:50]))
		}
	}
	if len(pieces) < 3 {
		t.Fatalf("the export has too little that is sealed:\n%s", export)
	}
	return pieces
}
