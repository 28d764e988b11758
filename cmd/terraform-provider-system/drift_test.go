package main

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab/scenario"
)

// checkDrift returns all that tfsystem drift prints of web, whatever it finds. The login to box is in a provider block with an alias.
func checkDrift(w *scenario.Workspace) (findings, notes string) {
	var stderr strings.Builder
	command := exec.Command(filepath.Join(scenario.BinDir(), "tfsystem"), "drift", "web", "--json")
	command.Dir, command.Env, command.Stderr = w.Dir, w.Env, &stderr
	stdout, _ := command.Output() // The findings say more than the status.
	return string(stdout), stderr.String()
}

// expectNoDrift follows an apply of all kinds.
func expectNoDrift(t *testing.T, w *scenario.Workspace) {
	t.Helper()
	findings, notes := checkDrift(w)
	same := map[string]bool{}
	for line := range strings.Lines(findings) {
		var finding struct{ Kind, Result string }
		must(t, json.Unmarshal([]byte(line), &finding))
		if finding.Result == "same" {
			same[finding.Kind] = true
		} else if finding.Result != "unchecked" {
			t.Errorf("right after an apply, tfsystem drift finds %s", line)
		}
	}
	if len(same) < 20 {
		t.Errorf("tfsystem drift has checked only %v:\n%s", same, notes)
	}
}
