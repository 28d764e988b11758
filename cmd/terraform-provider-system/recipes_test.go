package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/scenario"
)

// A guide has the sh blocks of a page, by the heading that they are under.
type guide map[string][]string

func readGuide(t *testing.T, path string) guide {
	page, err := os.ReadFile(path)
	must(t, err)
	g := guide{}
	for _, section := range regexp.MustCompile(`(?m)^##+ `).Split(string(page), -1) {
		heading, _, _ := strings.Cut(section, "\n")
		for _, block := range codeBlock.FindAllStringSubmatch(section, -1) {
			if block[1] == "sh" {
				g[heading] = append(g[heading], block[2])
			}
		}
	}
	return g
}

// preamble is the heading of what precedes the first, which sets the operator's variables.
const preamble = "---"

// A site is the machines of the guide. Each is a folder and a loopback address.
type site struct {
	*scenario.Workspace
	t        *testing.T
	guide    guide
	machines map[string]*machine
	// operator has the whole set of keys.
	operator *machine
}

type machine struct {
	dir, address string
	// programs is the folder of its release.
	programs string
	daemon   *scenario.Daemon
}

func newSite(t *testing.T, g guide) *site {
	s := &site{Workspace: scenario.NewWorkspace(t, scenario.Terraform), t: t, guide: g, machines: map[string]*machine{}}
	s.operator = s.machine("operator")
	return s
}

func (s *site) machine(name string) *machine {
	if s.machines[name] == nil {
		address, reservation, err := lab.ReserveAddress()
		must(s.t, err)
		s.t.Cleanup(func() { reservation.Close() })
		s.machines[name] = &machine{dir: s.t.TempDir(), address: address, programs: scenario.BinDir()}
	}
	return s.machines[name]
}

var (
	nodeAddress = regexp.MustCompile(`(nats\d|\B):([46]222)\b`)
	nodeName    = regexp.MustCompile(`(nats\d)-6222`)
)

// localize is all that is changed in a block. The addresses of nodes and the network of the hosts become loopback's.
// Each node gets ports of its own, since all have this machine's name, and a node's default name is that and its port.
func (s *site) localize(script, on string) string {
	port := func(node, written string) string {
		number, _ := strconv.Atoi(written)
		return strconv.Itoa(20000 + number + int(node[len(node)-1]-'0'))
	}
	hostname, _ := os.Hostname()
	script = nodeName.ReplaceAllStringFunc(script, func(name string) string {
		return hostname + "-" + port(nodeName.FindStringSubmatch(name)[1], "6222")
	})
	script = nodeAddress.ReplaceAllStringFunc(script, func(address string) string {
		node, written, _ := strings.Cut(address, ":")
		node = cmp.Or(node, on)
		return s.machine(node).address + ":" + port(node, written)
	})
	return strings.ReplaceAll(script, "10.0.0.0/8", "127.0.0.0/8")
}

func (s *site) command(dir, programs, script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script, "sh")
	cmd.Dir, cmd.Env = dir, append(slices.Clone(s.Env), "PATH="+programs+":"+os.Getenv("PATH"))
	return cmd
}

// start runs a broker or a worker in the background, with flags added for a JSON log and for HTTP.
func (s *site) start(name, script string) *scenario.Daemon {
	m := s.machine(name)
	script = strings.Replace(strings.TrimSpace(s.localize(script, name)), "tfsystem ", "exec tfsystem ", 1) + ` "$@"`
	m.daemon = scenario.LaunchDaemon(s.t, s.command(m.dir, m.programs, script))
	s.t.Cleanup(func(daemon *scenario.Daemon) func() {
		return func() {
			if log := daemon.Log(); s.t.Failed() {
				s.t.Logf("%s logged:\n%s", name, log[max(0, len(log)-3000):])
			}
		}
	}(m.daemon))
	return m.daemon
}

// stop ends what runs on the machines.
func (s *site) stop(signal syscall.Signal, names ...string) {
	for _, name := range names {
		s.machine(name).daemon.Signal(signal)
	}
	for _, name := range names {
		s.machine(name).daemon.Wait()
	}
}

// lose kills nodes, and empties their disks.
func (s *site) lose(names ...string) {
	s.stop(syscall.SIGKILL, names...)
	for _, name := range names {
		s.machine(name).dir = s.t.TempDir()
	}
}

// copyKeys gives machines one role's folder of the operator's.
func (s *site) copyKeys(role string, names ...string) {
	for _, name := range names {
		s.operate(fmt.Sprintf("mkdir -p %[1]s/keys && cp -r keys/%[2]s %[1]s/keys", s.machine(name).dir, role))
	}
}

// try runs a script for the operator, and returns all that it prints.
func (s *site) try(script string) (string, error) {
	printed, err := s.command(s.operator.dir, s.operator.programs, s.localize(strings.Join(s.guide[preamble], "")+script, "")).CombinedOutput()
	return string(printed), err
}

// operate is try that must succeed.
func (s *site) operate(script string) string {
	s.t.Helper()
	printed, err := s.try(script)
	if err != nil {
		s.t.Fatalf("%s\n%v\n%s", script, err, printed)
	}
	return printed
}

// inModule runs a script where Terraform does.
func (s *site) inModule(script string) (string, error) {
	printed, err := s.command(s.Dir, scenario.BinDir(), script).CombinedOutput()
	return string(printed), err
}

// background starts a script where Terraform runs. The result waits for it to succeed.
func (s *site) background(script string) (finish func()) {
	log, err := os.Create(filepath.Join(s.t.TempDir(), "log"))
	must(s.t, err)
	defer log.Close()
	cmd := s.command(s.Dir, scenario.BinDir(), script)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	must(s.t, cmd.Start())
	keep := context.AfterFunc(s.t.Context(), func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) })
	s.t.Cleanup(func() {
		if printed, _ := os.ReadFile(log.Name()); cmd.ProcessState == nil || !cmd.ProcessState.Success() {
			s.t.Logf("%s\nprinted:\n%s", script, printed[max(0, len(printed)-3000):])
		}
	})
	return func() {
		s.t.Helper()
		err := cmd.Wait()
		keep()
		must(s.t, err)
	}
}

// A recipe is the blocks under one heading.
type recipe struct {
	site   *site
	blocks []string
	used   map[string]bool
}

// recipe fails the test unless each of its blocks is used.
func (s *site) recipe(heading string) recipe {
	r := recipe{s, s.guide[heading], map[string]bool{}}
	s.t.Cleanup(func() {
		for _, block := range r.blocks {
			if !r.used[block] && !s.t.Failed() && !s.t.Skipped() {
				s.t.Errorf("no test runs this block of %q:\n%s", heading, block)
			}
		}
	})
	return r
}

// block returns the first that has a text.
func (r recipe) block(part string) string {
	r.site.t.Helper()
	i := slices.IndexFunc(r.blocks, func(block string) bool { return strings.Contains(block, part) })
	if i < 0 {
		r.site.t.Fatalf("no block of the recipe has %q", part)
	}
	r.used[r.blocks[i]] = true
	return r.blocks[i]
}

func (r recipe) operate(part string) string {
	r.site.t.Helper()
	return r.site.operate(r.block(part))
}

func (r recipe) start(part string, names ...string) {
	r.site.t.Helper()
	for _, name := range names {
		r.site.start(name, r.block(part))
	}
}
