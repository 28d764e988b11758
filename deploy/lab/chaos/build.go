package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// A patch replaces a text that occurs once in a file of the checkout.
type patch struct{ file, old, replacement string }

const hostLibrary = "worker/internal/remote/files/library.sh"

// safeguards has what takes each out of a build. The product itself has no such switch.
var safeguards = map[string][]patch{
	// Every worker takes itself for the first to start a job.
	"claim": {{
		"broker/claim.go",
		"func (d *Delivery) Claim(intent Intent) (journal string, err error) {\n",
		"func (d *Delivery) Claim(intent Intent) (journal string, err error) {\nreturn intent.Journal, nil\n",
	}},
	// A silent holder's lock just expires, as a lease would, and the host takes its write when it comes.
	"fencing": {
		{hostLibrary, "tf_break() {", `tf_break() { : >"$1/expired"; return;`},
		{hostLibrary, `&& [ -d "$rival" ]`, `&& [ -d "$rival" ] && [ ! -e "$rival/expired" ]`},
		{hostLibrary, `tf_unchanged "$@" || tf_fail $tf_changed`, ":"},
	},
}

func binDir(dir string) string { return filepath.Join(dir, "bin") }

// build puts both programs in binDir.
func build(ctx context.Context, dir, without string) error {
	args := []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", binDir(dir) + "/"}
	if without != "" {
		patches, known := safeguards[without]
		if !known {
			return fmt.Errorf("no safeguard is called %q; there are claim and fencing", without)
		}
		overlay, err := writeOverlay(ctx, dir, patches)
		if err != nil {
			return err
		}
		args = append(args, "-overlay", overlay)
	}
	if said, err := exec.CommandContext(ctx, "go", append(args, "terraform.local/tfsystem/cmd/...")...).CombinedOutput(); err != nil {
		return fmt.Errorf("building the programs: %w\n%s", err, said)
	}
	return nil
}

// writeOverlay returns a file for go build's -overlay.
func writeOverlay(ctx context.Context, dir string, patches []patch) (string, error) {
	checkout, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}").Output()
	if err != nil {
		return "", fmt.Errorf("finding the checkout: %w", err)
	}
	replace := map[string]string{}
	for i, p := range patches {
		original := filepath.Join(strings.TrimSpace(string(checkout)), p.file)
		latest, patched := replace[original]
		if !patched {
			latest = original
		}
		text, err := os.ReadFile(latest)
		if err != nil {
			return "", err
		}
		if count := strings.Count(string(text), p.old); count != 1 {
			return "", fmt.Errorf("a patch no longer applies: %s has %q %d times; update deploy/lab/chaos/build.go", p.file, p.old, count)
		}
		replace[original] = filepath.Join(dir, fmt.Sprint("patched-", i))
		if err := os.WriteFile(replace[original], []byte(strings.Replace(string(text), p.old, p.replacement, 1)), 0o600); err != nil {
			return "", err
		}
	}
	overlay := filepath.Join(dir, "overlay.json")
	return overlay, writeJSON(overlay, map[string]any{"Replace": replace})
}

func writeJSON(file string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(file, text, 0o600)
}
