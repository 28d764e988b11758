package labtest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Ansible runs one of the real Ansible's programs, such as ansible-inventory, and returns its standard output.
// It has the default settings, whatever this machine's are, but never runs a dynamic inventory.
func Ansible(t testing.TB, program string, args ...string) []byte {
	t.Helper()
	playbook, err := exec.LookPath("ansible-playbook")
	if err == nil {
		playbook, err = filepath.EvalSymlinks(playbook)
	}
	Require(t, err == nil, "needs Ansible; make test fetches it")
	home := t.TempDir()
	config := filepath.Join(home, "ansible.cfg")
	if err := os.WriteFile(config, []byte("[inventory]\nenable_plugins = yaml, ini\nany_unparsed_is_failed = true\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), filepath.Join(filepath.Dir(playbook), program), args...)
	cmd.Dir = home
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "ANSIBLE_CONFIG=" + config, "LC_ALL=C.UTF-8"}
	var stderr strings.Builder
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", program, err, output, &stderr)
	}
	return output
}
