package web

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/deploy/lab/scenario"
	"terraform.local/tfsystem/deploy/lab/swarm"
)

// tfsystem is the built program, as it would be run in a module's folder.
func tfsystem(w *scenario.Workspace, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(scenario.BinDir(), "tfsystem"), args...)
	cmd.Dir, cmd.Env = w.Dir, w.Env
	return cmd
}

func succeed(t testing.TB, cmd *exec.Cmd) {
	t.Helper()
	if said, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, said)
	}
}

// program is one that runs until the test ends.
type program struct {
	*os.Process
	outFile string
}

func startProgram(t testing.TB, cmd *exec.Cmd) program {
	out, err := os.Create(filepath.Join(t.TempDir(), "out"))
	must(t, err)
	defer out.Close()
	cmd.Stdout, cmd.Stderr = out, out
	must(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	return program{cmd.Process, out.Name()}
}

// await returns the first text in the program's output that matches.
func (p program) await(t testing.TB, pattern string) string {
	t.Helper()
	wanted := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		out, err := os.ReadFile(p.outFile)
		must(t, err)
		if found := wanted.Find(out); found != nil {
			return string(found)
		}
		if time.Now().After(deadline) {
			t.Fatalf("want %s in\n%s", pattern, out)
		}
	}
}

// startUI returns the program and its address.
func startUI(t testing.TB, w *scenario.Workspace, flags ...string) (program, string) {
	ui := startProgram(t, tfsystem(w, append([]string{"ui"}, flags...)...))
	return ui, ui.await(t, `http://127\.0\.0\.1:\d+/\w+/`)
}

// simulatedConfig takes the number of hosts, the provider's queue, and the number of files.
const simulatedConfig = `
provider "system" {
  sudo   = true
  groups = { web = concat([for thousand in range(0, %[1]d, 1000) : [for n in range(thousand, min(%[1]d, thousand + 1000)) : "web${n + 1}"]]...) }
  queue  = %[2]s
}

resource "system_file" "conf" {
  count   = %[3]d
  hosts   = ["@web"]
  path    = "/srv/${count.index}.conf"
  content = "as it should be\n"
}
`

// simulate starts the hosts web1, web2 and so on. It returns the flags with which a worker reaches them.
func simulate(t testing.TB, count int) (hosts []*swarm.Host, workerFlags []string) {
	_, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	must(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	simulated, err := swarm.Start(count, signer.PublicKey())
	must(t, err)
	t.Cleanup(simulated.Close)

	dir := t.TempDir()
	var config strings.Builder
	for i, host := range simulated.Hosts {
		fmt.Fprintf(&config, "Host web%d\n  HostName %s\n", i+1, host.Address)
	}
	fmt.Fprintf(&config, "Host *\n  User deploy\n  Port %d\n  IdentityFile %[2]s/key\n  UserKnownHostsFile %[2]s/known_hosts\n", simulated.Port, dir)
	for name, text := range map[string]string{"key": string(pem.EncodeToMemory(block)), "known_hosts": simulated.KnownHosts(), "config": config.String()} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return simulated.Hosts, []string{"--allow", "*", "--ssh-config", filepath.Join(dir, "config")}
}
