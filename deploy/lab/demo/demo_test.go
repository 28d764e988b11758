package main

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/deploy/lab/scenario"
)

func TestMain(m *testing.M) { scenario.Main(m) }

// viewer keeps what the demo prints, and interrupts it on seeing stopAt, if that is set.
type viewer struct {
	seen      bytes.Buffer
	stopAt    string
	interrupt func()
}

func (v *viewer) Write(text []byte) (int, error) {
	if v.stopAt != "" && bytes.Contains(text, []byte(v.stopAt)) {
		v.interrupt()
	}
	return v.seen.Write(text)
}

// watch runs the demo and checks that it leaves nothing behind.
func watch(t *testing.T, engine scenario.Engine, stopAt string) (string, error) {
	_, err := exec.LookPath(string(engine))
	labtest.Require(t, err == nil && runtime.GOOS == "linux", "needs Linux and "+string(engine))
	// Not t.TempDir, whose name leaves no room for the path of the provider's socket.
	temp, err := os.MkdirTemp("", "demo-")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(temp)
	t.Setenv("TMPDIR", temp)
	t.Setenv("TFSYSTEM_NATS_URL", "nats://127.0.0.1:1") // the user's queue must not be used

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	out := &viewer{stopAt: stopAt, interrupt: cancel}
	err = run(ctx, out, string(engine), scenario.BinDir())

	if files, _ := os.ReadDir(temp); len(files) > 0 {
		t.Errorf("files left: %v", files)
	}
	if processes := lab.Descendants(os.Getpid()); len(processes) > 0 {
		t.Errorf("processes left: %v", processes)
	}
	return out.seen.String(), err
}

func TestDemo(t *testing.T) {
	for _, engine := range scenario.Engines {
		t.Run(string(engine), func(t *testing.T) {
			output, err := watch(t, engine, "")
			if err != nil {
				t.Fatalf("%v\n%s", err, output)
			}
			for _, want := range []string{"8 added", `"web2" = "server_name = web2"`, "No changes.", "8 destroyed"} {
				if !strings.Contains(output, want) {
					t.Errorf("no %q in:\n%s", want, output)
				}
			}
		})
	}
}

func TestInterruptedDemo(t *testing.T) {
	if output, err := watch(t, scenario.Terraform, "Creating..."); err == nil || err.Error() != "interrupted" {
		t.Errorf("got %v\n%s", err, output)
	}
}
