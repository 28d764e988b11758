package sshconn

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// client is a pool with a home of its own, no agent and no system configuration.
type client struct {
	*Pool
	t    testing.TB
	home string
}

func newClient(t testing.TB, adjust ...func(*environment)) client {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("SSH_AUTH_SOCK", "")
	t.Setenv("SHELL", "/bin/sh")
	return client{t: t, home: home}.restarted(adjust...)
}

// restarted stands for another process of the same user.
func (c client) restarted(adjust ...func(*environment)) client {
	env := currentEnvironment()
	env.systemDir = filepath.Join(c.home, "etc")
	env.redialPause, env.busyPause, env.configRecheck = 20*time.Millisecond, time.Millisecond, 0
	for _, change := range adjust {
		change(&env)
	}
	c.Pool = newPool(env)
	c.t.Cleanup(c.Close)
	return c
}

// write saves a file under the home and returns its path.
func (c client) write(name, content string) string {
	c.t.Helper()
	path := filepath.Join(c.home, name)
	check(c.t, os.MkdirAll(filepath.Dir(path), 0o700))
	check(c.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// connect gets a connection and proves that it works.
func (c client) connect(target schemas.Target, settings schemas.SSH) *Conn {
	c.t.Helper()
	conn, err := c.Get(c.t.Context(), time.Time{}, target, settings)
	check(c.t, err)
	works(c.t, conn)
	return conn
}

func works(t testing.TB, conn *Conn) {
	t.Helper()
	session, err := conn.Client.NewSession()
	check(t, err)
	defer session.Close()
	if output, err := session.Output("echo hello"); err != nil || !strings.Contains(string(output), "hello") {
		t.Fatalf("the command gave %q, %v", output, err)
	}
}

// getLater starts a Get, and delivers its error.
func (c client) getLater(ctx context.Context, target schemas.Target, settings schemas.SSH) <-chan error {
	outcome := make(chan error, 1)
	go func() {
		_, err := c.Get(ctx, time.Time{}, target, settings)
		outcome <- err
	}()
	return outcome
}

// tool runs one of OpenSSH's programs.
func (c client) tool(name string, args ...string) {
	c.t.Helper()
	_, err := exec.LookPath(name)
	labtest.Require(c.t, err == nil, "needs "+name)
	if output, err := exec.Command(name, args...).CombinedOutput(); err != nil {
		c.t.Fatalf("%s %q: %v: %s", name, args, err, output)
	}
}

// newKey makes a key pair under the home and returns the private key's path. The options win over
// the default, which is Ed25519 without a passphrase.
func (c client) newKey(name string, options ...string) string {
	c.t.Helper()
	path := filepath.Join(c.home, name)
	check(c.t, os.MkdirAll(filepath.Dir(path), 0o700))
	c.tool("ssh-keygen", append([]string{"-q", "-t", "ed25519", "-N", "", "-a", "1", "-f", path}, options...)...)
	return path
}

// fails expects a Get to fail with the code and all the phrases.
func (c client) fails(target schemas.Target, settings schemas.SSH, code schemas.Code, phrases ...string) schemas.Failure {
	c.t.Helper()
	_, err := c.Get(c.t.Context(), time.Time{}, target, settings)
	if !schemas.HasCode(err, code) {
		c.t.Fatalf("want a failure of class %s, got %#v", code, err)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			c.t.Fatalf("%q lacks %q", err, phrase)
		}
	}
	return *schemas.AsFailure(err)
}

func rootless(t testing.TB, sshdConfig ...string) *lab.Host {
	t.Helper()
	return labtest.Host(t, lab.Options{Flavor: lab.Rootless, SSHDConfig: sshdConfig})
}

func at(host *lab.Host) schemas.Target { return schemas.Target{Host: host.Endpoint()} }

func booting(target schemas.Target) schemas.Target {
	target.AwaitBoot = true
	return target
}

func keyOf(host *lab.Host) schemas.SSH { return withKey(host, host.KeyFile) }

func withKey(host *lab.Host, keyFile string) schemas.SSH {
	return schemas.SSH{Login: schemas.Login{User: host.User, PrivateKeyFile: keyFile}}
}

func fingerprint(t testing.TB, publicKey string) string {
	key, _, _, _, err := ssh.ParseAuthorizedKey([]byte(publicKey))
	check(t, err)
	return ssh.FingerprintSHA256(key)
}

func run(t testing.TB, host *lab.Host, script string) {
	t.Helper()
	_, err := host.Run(script)
	check(t, err)
}

// expectLogged waits for sshd to have logged the phrase that often, and expects no more.
func expectLogged(t testing.TB, host *lab.Host, phrase string, want int) {
	t.Helper()
	eventually(t, "sshd logs "+phrase, func() bool { return strings.Count(host.SSHDLog(), phrase) >= want })
	if log := host.SSHDLog(); strings.Count(log, phrase) != want {
		t.Errorf("want %q %d times in:\n%s", phrase, want, log)
	}
}

func expectLogins(t testing.TB, host *lab.Host, want int) {
	t.Helper()
	expectLogged(t, host, "Accepted ", want)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return string(content)
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func ended(conn *Conn) bool {
	select {
	case <-conn.Done():
		return true
	default:
		return false
	}
}
