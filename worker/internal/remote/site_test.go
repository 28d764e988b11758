package remote_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote"
)

// A way is one way of reaching a host.
type way struct {
	name     string
	options  lab.Options
	user     string
	sudo     bool
	method   schemas.SudoMethod
	password string
	// setup is a script that alters the host before the first login.
	setup string
}

func (w way) actsAs() string {
	if w.sudo {
		return "root"
	}
	return w.user
}

// A site is a test's own directory on a host that it reaches in some way.
type site struct {
	testing.TB
	way
	lab     *lab.Host
	machine *remote.Machine
	dir     string
}

func newSite(t testing.TB, w way) *site {
	t.Helper()
	s := &site{TB: t, way: w, lab: labtest.Host(t, w.options), dir: "/"}
	s.sh("eval %s", w.setup)
	s.machine = s.connect()
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.lab.SSHDLog())
		}
	})
	return s.in(t)
}

// in gives another test a directory of its own on the same machine.
func (s site) in(t testing.TB) *site {
	s.TB, s.dir = t, "/"
	s.dir = s.sh(`dir=$(mktemp -d /srv/test.XXXXXX); chmod 755 $dir; chown %s $dir; echo $dir`, s.actsAs())
	return &s
}

func (s *site) dial(endpoint string) *ssh.Client {
	s.Helper()
	key, err := os.ReadFile(s.lab.KeyFile)
	s.ok(err)
	signer, err := ssh.ParsePrivateKey(key)
	s.ok(err)
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(s.lab.HostKey))
	s.ok(err)
	client, err := ssh.Dial("tcp", endpoint, &ssh.ClientConfig{
		User: s.user, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: ssh.FixedHostKey(hostKey),
	})
	s.ok(err)
	s.Cleanup(func() { client.Close() })
	return client
}

// connect reaches the host anew, as another worker would.
func (s *site) connect() *remote.Machine {
	s.Helper()
	machine := remote.Local()
	if s.lab != nil {
		machine = remote.OverSSH(s.dial(s.lab.Endpoint()), 0)
	}
	s.Cleanup(machine.Close)
	return machine
}

func (s *site) job() *remote.Host {
	return s.machine.Host(time.Time{}, remote.Rights{Sudo: s.sudo, Method: s.method, Password: s.password})
}

func (s *site) ctx() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	s.Cleanup(cancel)
	return ctx
}

func (s *site) path(name string) string { return s.dir + "/" + name }

// sh runs a script as root in the site's directory, without the code under test.
func (s *site) sh(format string, words ...string) string {
	s.Helper()
	script := jobs.Script("cd %s\n", s.dir) + jobs.Script(format, words...)
	command := exec.Command("sudo", "-n", "sh", "-ec", script)
	if s.lab != nil {
		command = s.lab.Command(context.Background(), "root", "/bin/sh", "-ec", script)
	}
	var stderr bytes.Buffer
	command.Stderr = &stderr
	printed, err := command.Output()
	if err != nil {
		s.Fatalf("%s: %v: %s", script, err, &stderr)
	}
	return strings.TrimSuffix(string(printed), "\n")
}

// given is sh for making files that belong to the job's account.
func (s *site) given(format string, words ...string) {
	s.Helper()
	s.sh(format+"\nchown -hR %s:%s .", append(words, s.actsAs(), s.actsAs())...)
}

// eventually waits until a script prints what is wanted.
func (s *site) eventually(want, script string) {
	s.Helper()
	for deadline := time.Now().Add(20 * time.Second); s.sh("eval %s", script) != want; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("%s never printed %q", script, want)
		}
	}
}

func (s *site) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatalf("%v\n%s", err, schemas.AsFailure(err).Detail)
	}
}

func (s *site) fails(err error, code schemas.Code, words string) {
	s.Helper()
	if failure := schemas.AsFailure(err); failure == nil || failure.Code != code || !strings.Contains(failure.Message, words) {
		s.Fatalf("got %#v, want a %s failure about %q", failure, code, words)
	}
}

func same[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

var everything = jobs.Want{Digest: true, ContentUpTo: schemas.MaxEditedFile}

func (s *site) inspect(name string, want jobs.Want) jobs.Entry {
	s.Helper()
	entry, err := s.job().Inspect(s.ctx(), s.path(name), want)
	s.ok(err)
	return entry
}

func (s *site) run(command jobs.Command) jobs.Output {
	s.Helper()
	output, err := s.job().Run(s.ctx(), command)
	s.ok(err)
	return output
}

func text(content string) jobs.Write {
	return jobs.Write{Content: strings.NewReader(content), Size: int64(len(content))}
}

// edit does what a job does: lock, look, write, unlock.
func edit(ctx context.Context, host *remote.Host, path string, change func(old jobs.Entry) jobs.Write) error {
	unlock, err := host.Lock(ctx, []string{path})
	if err != nil {
		return err
	}
	defer unlock()
	old, err := host.Inspect(ctx, path, everything)
	if err != nil {
		return err
	}
	write := change(old)
	write.Over = old
	return host.WriteFile(ctx, path, write)
}

func (s *site) write(name string, write jobs.Write) error {
	return edit(s.ctx(), s.job(), s.path(name), func(jobs.Entry) jobs.Write { return write })
}
