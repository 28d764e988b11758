package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/cmd/tfsystem/internal/install"
)

// home is a user's machine with a download of the product on it. Its provider
// is a stand-in; the tests of deploy/lab/dist install the real one.
type home struct {
	t        *testing.T
	dir, bin string
}

func newHome(t *testing.T) home {
	h := home{t: t, dir: t.TempDir(), bin: t.TempDir()}
	self, err := os.ReadFile(os.Args[0])
	must(t, err)
	must(t, os.Mkdir(filepath.Join(h.bin, "release"), 0o755))
	must(t, os.WriteFile(filepath.Join(h.bin, "release", "tfsystem"), self, 0o755))
	must(t, os.Symlink(filepath.Join("release", "tfsystem"), filepath.Join(h.bin, "tfsystem")))
	return h
}

const asProgram = "TFSYSTEM_TEST_AS_PROGRAM"

func TestMain(m *testing.M) {
	_ = os.Unsetenv(broker.URLVariable) // It would turn the tests on a real queue.
	if os.Getenv(asProgram) != "" {
		os.Exit(Main())
	}
	m.Run()
}

func (h home) run(program string, args ...string) (string, error) {
	command := exec.CommandContext(h.t.Context(), program, args...)
	command.Dir = h.dir
	command.Env = []string{"HOME=" + h.dir, "PATH=" + os.Getenv("PATH"), "CHECKPOINT_DISABLE=1", asProgram + "=1"}
	out, err := command.CombinedOutput()
	return string(out), err
}

func (h home) install(build string) string {
	h.t.Helper()
	must(h.t, os.WriteFile(filepath.Join(h.bin, "release", install.Program), []byte(build), 0o600))
	out, err := h.run(filepath.Join(h.bin, "tfsystem"), "install")
	if err != nil {
		h.t.Fatalf("%v\n%s", err, out)
	}
	return out
}

func TestInstallWarnsOfAChangedBuild(t *testing.T) {
	h := newHome(t)
	for i, build := range []string{"first", "first", "second"} {
		if out := h.install(build); strings.Contains(out, ".terraform.lock.hcl") != (i == 2) {
			t.Errorf("install %d said:\n%s", i+1, out)
		}
	}
}

func TestInstallWithoutTheProvider(t *testing.T) {
	h := newHome(t)
	out, err := h.run(filepath.Join(h.bin, "tfsystem"), "install")
	if left, _ := os.ReadDir(h.dir); err == nil || !strings.Contains(out, "in the same folder as tfsystem") || len(left) > 0 {
		t.Errorf("got %v, %q, and the files %v", err, out, left)
	}
}
