package main

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/cluster"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/deploy/lab/scenario"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// heldConfig does a little of many kinds, and then waits on each host for a file.
const heldConfig = `
provider "system" {
  sudo  = true
  queue = %s
}

data "system_info" "facts" { host = "web1" }

resource "system_user" "app" {
  host = "web1"
  name = "app"
}

resource "system_dir" "app" {
  host  = "web1"
  path  = "/srv/app"
  owner = system_user.app.name
}

resource "system_file" "conf" {
  hosts   = ["web1", "db1"]
  path    = "/srv/app.conf"
  content = data.system_info.facts.arch
  mode    = "0640"
}

resource "system_file_line" "hosts" {
  host = "db1"
  path = "/etc/hosts"
  line = "127.0.0.9 app"
}

resource "system_cmd" "held" {
  hosts      = ["web1", "db1"]
  command    = "echo $WORD; until [ -e /srv/go ]; do sleep 0.1; done"
  env        = { WORD = "waiting" }
  sensitive  = false
  depends_on = [system_dir.app, system_file.conf, system_file_line.hosts]
}
`

// What the docs have in place of a reader's own values.
const (
	sampleServe   = "nats://127.0.0.1:4222"
	sampleCluster = "tls://nats1:4222"
	sampleRun     = "5f0c1d9e77ab"
)

// natsAnswers says what a command must print while heldConfig waits, by the first part that it has.
var natsAnswers = []struct{ part, want, never string }{
	{" pub ", `Stored in Stream: SYSTEM_JOBS`, ""},
	{"motd-", `"job":"motd-.*"status":"changed"`, ""},
	{sampleRun, `"text":"waiting\\n"`, `"job":"motd-`},
	{"subjects SYSTEM_JOBS", `system\.jobs\.default\.\d+\.db1`, ""},
	{"jobs.*.*.web1", `"target":\{"host":"web1".*"kind":"cmd".*"command":"echo`, `"db1"`},
	{"SYSTEM_JOBS", `"target":\{"host":"db1"`, `waiting`},
	{".claim.", `"type":"claim".*"kind":"cmd"`, `"type":"outcome"`},
	{"*.outcome.", `"type":"outcome".*"host":"db1"`, `"type":"claim"`},
	{"events.web1.", `"type":"outcome".*"host":"web1"`, `"db1"`},
	{"SYSTEM_EVENTS", `"type":"(claim|outcome)"`, ""},
}

// TestNATSCommands runs each nats command of the docs with the real CLI, in each way to connect.
// It also holds every message that they print against the JSON Schemas.
func TestNATSCommands(t *testing.T) {
	t.Parallel()
	_, err := exec.LookPath("nats")
	labtest.Require(t, err == nil, "the nats CLI is not on PATH")
	docs := readNATSDocs(t)

	t.Run("embedded", func(t *testing.T) {
		t.Parallel()
		a := newHeldApply(t, docs)
		a.start("null", func() (*history.Log, error) { return history.Open(filepath.Join(a.Dir, ".tfsystem")) })
		serve := a.shell("exec tfsystem serve --listen 127.0.0.1:0")
		printed := serve.await(`(?m)^ +(nats --server (\S+) .*)\n`)
		a.urls[sampleServe] = printed[2]
		a.tryDocs("/url", sampleServe)
		a.shell("exec " + printed[1]).await(`"type":"outcome".*"host":"web1","kind":"cmd"`)
		checkKeptSpecs(t, a.log, filepath.Join(a.Dir, ".tfsystem", "key"))
		serve.interrupt()
	})

	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		a := newHeldApply(t, docs)
		c, err := cluster.Start(t.Context(), cluster.Options{Program: filepath.Join(scenario.BinDir(), "tfsystem"), Dir: a.Dir})
		must(t, err)
		t.Cleanup(c.Close)
		must(t, c.AddWorkers(t.Context(), 1, "--allow", "*", "--ssh-config", filepath.Join(a.Dir, ".home/.ssh/config")))
		a.urls[sampleCluster], _, _ = strings.Cut(c.URL(), ",")
		a.start(c.Queue(), func() (*history.Log, error) {
			return history.Connect(t.Context(), broker.Remote{URL: c.URL(), Keys: c.Keys.Folder(keys.Auditor)})
		})
		workers := a.shell("exec tfsystem workers --keys keys/auditor --server " + c.URL())
		a.tryDocs(sampleCluster)
		workers.await(` default +ready .* 64 `)
		a.shell("exec tfsystem submit job.json --keys keys/provider --server " + c.URL()).await(`\nResult +unchanged\n`)
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// natsDocs is what the docs tell a user of the CLI to type.
type natsDocs struct {
	// setups are the blocks that set the CLI's variables.
	setups, commands []string
	job              string
}

var (
	codeBlock    = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")
	blockCommand = regexp.MustCompile(`(?m)^ *(?:\$ )?(nats (?:.*\\\n)*.*)`)
	spanCommand  = regexp.MustCompile("`(nats [^`]+)`")
	serverURL    = regexp.MustCompile(`\w+://[^\s,]+`)
)

func readNATSDocs(t *testing.T) (docs natsDocs) {
	checkout := os.DirFS("../..")
	must(t, fs.WalkDir(checkout, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Ext(name) != ".md" {
			return err
		}
		page, err := fs.ReadFile(checkout, name)
		found := spanCommand.FindAllStringSubmatch(codeBlock.ReplaceAllString(string(page), ""), -1)
		for _, block := range codeBlock.FindAllStringSubmatch(string(page), -1) {
			found = append(found, blockCommand.FindAllStringSubmatch(block[2], -1)...)
			if strings.Contains(block[2], "export NATS_URL=") {
				docs.setups = append(docs.setups, block[2])
			} else if block[1] == "json" && path.Base(name) == "nats.md" {
				docs.job = block[2]
			}
		}
		for _, match := range found {
			docs.commands = append(docs.commands, match[1])
		}
		return err
	}))
	for _, answer := range natsAnswers {
		if !slices.ContainsFunc(docs.commands, func(command string) bool { return strings.Contains(command, answer.part) }) {
			t.Fatalf("no command in the docs has %q", answer.part)
		}
	}
	checkSchema(t, "job.json", []byte(docs.job))
	return docs
}

// heldApply is an apply of heldConfig.
type heldApply struct {
	*scenario.Workspace
	t       *testing.T
	docs    natsDocs
	web, db *lab.Host
	// urls has the real server for each of the docs'.
	urls map[string]string

	apply *scenario.Process
	log   *history.Log
	run   string
}

func newHeldApply(t *testing.T, docs natsDocs) *heldApply {
	w := scenario.NewWorkspace(t, scenario.Terraform)
	w.WriteFile("job.json", docs.job)
	return &heldApply{Workspace: w, t: t, docs: docs, web: w.Host("web1", lab.Options{}), db: w.Host("db1", lab.Options{}), urls: map[string]string{}}
}

// start returns once both hosts wait.
func (a *heldApply) start(queue string, open func() (*history.Log, error)) {
	a.WriteFile("main.tf", fmt.Sprintf(heldConfig, queue))
	a.apply = a.Start("apply", "-auto-approve")
	waiting := map[string]bool{}
	held := eventually(func() bool {
		if a.log == nil {
			if a.log, _ = open(); a.log == nil {
				return false
			}
			a.t.Cleanup(a.log.Close)
		}
		must(a.t, a.log.Read(a.t.Context(), history.Filter{Types: []schemas.EventType{schemas.Printed}}, func(event *schemas.Event) error {
			a.run, waiting[event.Host] = event.Run.ID, true
			return nil
		}))
		return len(waiting) == 2
	})
	if !held {
		a.apply.Signal(syscall.SIGINT)
		a.t.Fatalf("the apply did not get to its command: %+v", a.apply.Wait())
	}
}

// tryDocs runs the commands after each of the setups that have the given parts, and then lets the apply end.
func (a *heldApply) tryDocs(setups ...string) {
	var followers []*typed
	for _, part := range setups {
		i := slices.IndexFunc(a.docs.setups, func(setup string) bool { return strings.Contains(setup, part) })
		if i < 0 {
			a.t.Fatalf("no setup in the docs has %q", part)
		}
		for _, command := range a.docs.commands {
			if url := serverURL.FindString(command); url != "" && url != sampleServe && url != sampleCluster {
				a.t.Fatalf("%s\nnames neither %s nor %s", command, sampleServe, sampleCluster)
			} else if url != "" && url != part {
				continue
			}
			if follower := a.try(a.docs.setups[i], command, part == sampleServe); follower != nil {
				followers = append(followers, follower)
			}
		}
	}
	must(a.t, os.WriteFile(filepath.Join(a.db.Root, "srv/go"), nil, 0o600))
	for _, follower := range followers {
		follower.await(`"type":"outcome".*"host":"db1","kind":"cmd"`)
		checkMessages(a.t, follower.output())
	}
	must(a.t, os.WriteFile(filepath.Join(a.web.Root, "srv/go"), nil, 0o600))
	if result := a.apply.Wait(); result.ExitCode != 0 {
		a.t.Fatalf("the apply failed: %+v", result)
	}
	var job struct{ Spec kinds.File }
	must(a.t, json.Unmarshal([]byte(a.docs.job), &job))
	if got, _ := os.ReadFile(filepath.Join(a.web.Root, string(job.Spec.Path))); string(got) != string(*job.Spec.Content) {
		a.t.Errorf("the job that was published by hand left %q", got)
	}
}

// try returns the command if it follows the run.
func (a *heldApply) try(setup, command string, readOnly bool) (follower *typed) {
	i := slices.IndexFunc(natsAnswers, func(answer struct{ part, want, never string }) bool { return strings.Contains(command, answer.part) })
	if i < 0 {
		a.t.Fatalf("%s\nis in the docs; add what it prints to natsAnswers", command)
	}
	answer := natsAnswers[i]
	// Without a URL the CLI would try whatever listens on its default port.
	script := serverURL.ReplaceAllStringFunc(setup+": ${NATS_URL:?}\nexec "+command, func(url string) string { return a.urls[url] })
	running := a.shell(strings.ReplaceAll(script, sampleRun, a.run))
	if readOnly && answer.part == " pub " {
		running.await(`Authorization Violation`)
		return nil
	}
	running.await(answer.want)
	if answer.part == sampleRun {
		return running
	}
	running.finish()
	if output := running.output(); answer.never != "" && strings.Contains(output, answer.never) || strings.Contains(output, "Violation") {
		a.t.Errorf("%s\nprinted\n%s", command, output)
	}
	checkMessages(a.t, running.output())
	return nil
}

// typed is a script that runs on a terminal, as the CLI's pager needs.
type typed struct {
	t      *testing.T
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

func (a *heldApply) shell(script string) *typed {
	screen, terminal, err := pty.Open()
	must(a.t, err)
	defer terminal.Close()
	log, err := os.Create(filepath.Join(a.t.TempDir(), "output"))
	must(a.t, err)
	s := &typed{t: a.t, cmd: exec.Command("sh", "-ec", script), log: log.Name(), exited: make(chan struct{})}
	s.cmd.Dir, s.cmd.Env, s.cmd.Stdin, s.cmd.Stdout, s.cmd.Stderr = a.Dir, a.Env, terminal, terminal, terminal
	ended, err := cluster.Launch(s.cmd)
	must(a.t, err)
	go func() {
		_, _ = io.Copy(log, screen) // It fails once the script has closed the terminal.
		<-ended
		log.Close()
		close(s.exited)
	}()
	a.t.Cleanup(func() {
		_ = s.cmd.Process.Kill()
		<-s.exited
		screen.Close()
	})
	return s
}

func (s *typed) output() string {
	output, _ := os.ReadFile(s.log)
	return strings.ReplaceAll(string(output), "\r", "")
}

func (s *typed) hasExited() bool {
	select {
	case <-s.exited:
		return true
	default:
		return false
	}
}

// await returns the first match of a pattern in the output, and its groups.
func (s *typed) await(pattern string) []string {
	s.t.Helper()
	wanted := regexp.MustCompile(pattern)
	eventually(func() bool { return s.hasExited() || wanted.MatchString(s.output()) })
	match := wanted.FindStringSubmatch(s.output())
	if match == nil {
		s.t.Fatalf("%s\nwant %s in\n%s", s.cmd.Args[2], pattern, s.output())
	}
	return match
}

// finish expects the script to succeed, or to ask whether to show more.
func (s *typed) finish() {
	s.t.Helper()
	asks := func() bool { return strings.Contains(s.output(), "Next Page?") }
	if eventually(func() bool { return s.hasExited() || asks() }); !asks() && (!s.hasExited() || !s.cmd.ProcessState.Success()) {
		s.t.Fatalf("%s\ndid not succeed:\n%s", s.cmd.Args[2], s.output())
	}
}

func (s *typed) interrupt() {
	must(s.t, s.cmd.Process.Signal(os.Interrupt))
	s.finish()
}

func eventually(holds func() bool) bool {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if holds() {
			return true
		}
	}
	return false
}
