package sshconn

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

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
	env.systemDir, env.redialPause, env.configRecheck = filepath.Join(c.home, "etc"), 20*time.Millisecond, 0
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
	conn, err := c.Get(c.t.Context(), target, settings)
	check(c.t, err)
	session, err := conn.Client.NewSession()
	check(c.t, err)
	defer session.Close()
	if output, err := session.Output("echo hello"); err != nil || !strings.Contains(string(output), "hello") {
		c.t.Fatalf("the command gave %q, %v", output, err)
	}
	return conn
}

// fails expects a Get to fail with the code and all the phrases.
func (c client) fails(target schemas.Target, settings schemas.SSH, code schemas.Code, phrases ...string) *schemas.Failure {
	c.t.Helper()
	_, err := c.Get(c.t.Context(), target, settings)
	if !schemas.HasCode(err, code) {
		c.t.Fatalf("want a failure of class %s, got %#v", code, err)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			c.t.Fatalf("%q lacks %q", err, phrase)
		}
	}
	return schemas.AsFailure(err)
}

func rootless(t testing.TB, sshdConfig ...string) *lab.Host {
	t.Helper()
	return labtest.Host(t, lab.Options{Flavor: lab.Rootless, SSHDConfig: sshdConfig})
}

func at(host *lab.Host) schemas.Target { return schemas.Target{Host: host.Endpoint()} }

func keyOf(host *lab.Host) schemas.SSH {
	return schemas.SSH{Login: schemas.Login{User: host.User, PrivateKeyFile: host.KeyFile}}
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
