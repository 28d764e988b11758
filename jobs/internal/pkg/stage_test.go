package pkg_test

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/deploy/lab/packages"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

var update = flag.Bool("update", false, "record the output of the supplied apk and Homebrew")

// exchange is a script and the answer that a real host gave.
type exchange struct {
	User     string `json:"user"`
	Script   string `json:"script"`
	Stdout   string `json:"stdout,omitempty"`
	Stderr   string `json:"stderr,omitempty"`
	ExitCode int    `json:"exit_code,omitempty"`
}

// stage is a jobs.Host for root. It runs scripts on a lab host or, without one, replays a recording.
type stage struct {
	jobs.Host
	t         *testing.T
	manager   kinds.PkgManager
	flavor    lab.Flavor
	format    packages.Format
	live      *lab.Host
	exchanges []exchange
	lookups   map[string]jobs.Output
	// afterRun sees what each Run printed.
	afterRun func(command jobs.Command, output jobs.Output)
}

// formats has the managers that a flavor brings.
var formats = map[kinds.PkgManager]packages.Format{
	kinds.Apt: packages.Deb, kinds.Dnf: packages.RPM, kinds.Yum: packages.RPM, kinds.Zypper: packages.Zypp, kinds.Pacman: packages.Pacman,
}

func newStage(t *testing.T, manager kinds.PkgManager) *stage {
	return newStageOn(t, manager, lab.Debian)
}

// newStageOn replays the recording of a manager that must be supplied and is not.
func newStageOn(t *testing.T, manager kinds.PkgManager, flavor lab.Flavor) *stage {
	s := &stage{t: t, manager: manager, flavor: flavor, lookups: map[string]jobs.Output{}}
	recording := filepath.Join("testdata", string(manager)+".json")
	apk, brew := os.Getenv("TFSYSTEM_TEST_APK"), os.Getenv("TFSYSTEM_TEST_BREW")
	switch {
	case formats[manager] != "":
		s.format, s.live = formats[manager], labtest.Host(t, lab.Options{Flavor: flavor})
		if manager == kinds.Yum && flavor == lab.Debian { // Behind a script it passes for yum 3, and gets the commands for that.
			s.arrange(`printf '#!/bin/sh\nexec dnf "$@"\n' >/usr/bin/yum; chmod +x /usr/bin/yum`)
		}
		return s
	case manager == kinds.Apk && apk != "":
		s.format, s.live = packages.APK, labtest.Host(t, lab.Options{Flavor: lab.BusyBox})
		must(t, packages.InstallAPK(s.live, apk))
	case manager == kinds.Brew && brew != "":
		s.format, s.live = packages.Bottle, labtest.Host(t, lab.Options{})
		must(t, packages.InstallBrew(s.live, brew, os.Getenv("TFSYSTEM_TEST_BREW_TOOLS")))
	default:
		encoded, err := os.ReadFile(recording)
		must(t, err)
		must(t, json.Unmarshal(encoded, &s.exchanges))
	}
	t.Cleanup(func() {
		switch {
		case t.Failed():
		case s.live == nil && len(s.exchanges) > 0:
			t.Errorf("%d recorded scripts were not run; record again", len(s.exchanges))
		case s.live != nil && *update:
			var encoded bytes.Buffer
			encoder := json.NewEncoder(&encoded)
			encoder.SetEscapeHTML(false)
			encoder.SetIndent("", " ")
			must(t, encoder.Encode(s.exchanges))
			must(t, os.WriteFile(recording, encoded.Bytes(), 0o644))
		}
	})
	return s
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *stage) exchange(user, script string) jobs.Output {
	e := exchange{User: user, Script: script}
	if s.live == nil {
		if len(s.exchanges) == 0 || s.exchanges[0].User != user || s.exchanges[0].Script != script {
			s.t.Fatalf("the recording does not go on with this script of %s; record again, as docs/development.md says:\n%s", user, script)
		}
		e, s.exchanges = s.exchanges[0], s.exchanges[1:]
	} else {
		var stdout, stderr bytes.Buffer
		cmd := s.live.Command(s.t.Context(), user, "/bin/sh", "-c", "cd; "+script)
		cmd.Stdout, cmd.Stderr = &stdout, &stderr
		if err := cmd.Run(); !errors.As(err, new(*exec.ExitError)) {
			must(s.t, err)
		}
		e.Stdout, e.Stderr, e.ExitCode = stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()
		s.exchanges = append(s.exchanges, e)
	}
	return jobs.Output{Stdout: []byte(e.Stdout), Stderr: []byte(e.Stderr), ExitCode: e.ExitCode}
}

func (*stage) Login(context.Context) (jobs.Login, error) { return jobs.Login{User: "root"}, nil }

func (*stage) Mislabeled(context.Context, ...string) (bool, error) { return false, nil }
func (*stage) Relabel(context.Context, ...string) error            { return nil }

func (s *stage) Query(_ context.Context, script string) (jobs.Output, error) {
	return s.exchange("root", script), nil
}

// Lookup shares answers, as a worker does, and so keeps the recordings short.
func (s *stage) Lookup(ctx context.Context, script string) (jobs.Output, error) {
	output, known := s.lookups[script]
	if !known {
		output = s.exchange("root", script)
		s.lookups[script] = output
	}
	return output, ctx.Err()
}

func (s *stage) Run(_ context.Context, command jobs.Command) (jobs.Output, error) {
	output := s.exchange(cmp.Or(command.User, "root"), command.Script)
	if s.afterRun != nil {
		s.afterRun(command, output)
	}
	return output, nil
}

func (s *stage) Remove(ctx context.Context, path string) (jobs.Output, error) {
	return s.Change(ctx, jobs.Script("rm -f %s", path))
}

const stagingDir = "/var/cache/staged"

func (s *stage) Reserve(context.Context, string) (string, error) {
	return stagingDir, s.exchange("root", "mkdir -p -m 700 "+stagingDir).Err("make it")
}

func (s *stage) Release(string) { s.exchange("root", "rm -rf "+stagingDir) }

// Stage cannot be replayed.
func (s *stage) Stage(ctx context.Context, path, script string, input io.Reader) (string, jobs.Output, error) {
	dir, err := s.Reserve(ctx, path)
	cmd := s.live.Command(ctx, "root", "/bin/sh", "-c", "cd "+dir+" && "+script)
	cmd.Stdin = input
	return dir, jobs.Output{}, cmp.Or(err, cmd.Run())
}

func (s *stage) Change(ctx context.Context, script string) (jobs.Output, error) {
	return s.Query(ctx, script)
}

// Inspect and WriteFile are scripts too, so that a recording holds them. They know only plain files of text.
func (s *stage) Inspect(_ context.Context, path string, _ jobs.Want) (jobs.Entry, error) {
	output := s.exchange("root", jobs.Script("cat %s", path))
	if output.ExitCode != 0 {
		return jobs.Entry{Path: path, Type: schemas.Missing}, nil
	}
	return jobs.Entry{Path: path, Type: schemas.Regular, Mode: 0o644, Content: output.Stdout, SHA256: schemas.Digest(output.Stdout)}, nil
}

func (s *stage) WriteFile(_ context.Context, path string, write jobs.Write) error {
	content, err := io.ReadAll(write.Content)
	return cmp.Or(err, s.exchange("root", jobs.Script("printf %%s %s >%s", string(content), path)).Err("write it"))
}

// arrange changes the host by hand. A recording has its effects already.
func (s *stage) arrange(script string) {
	s.t.Helper()
	if s.live != nil {
		_, err := s.live.Run("set -e; " + script)
		must(s.t, err)
	}
}

func (s *stage) publish(all ...packages.Package) {
	s.t.Helper()
	if s.live != nil {
		must(s.t, packages.Publish(s.live, s.format, all...))
	}
}

// expect checks the host without the code under test.
func (s *stage) expect(script, want string) {
	s.t.Helper()
	if output := s.exchange("root", script); string(output.Stdout) != want {
		s.t.Fatalf("%s: got %q, want %q", script, output.Tail(), want)
	}
}
