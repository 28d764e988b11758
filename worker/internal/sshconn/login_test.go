package sshconn

import (
	"bufio"
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
)

// trusting starts a host that accepts these keys, and no others.
func (c client) trusting(keyFiles ...string) *lab.Host {
	var keys strings.Builder
	for _, path := range keyFiles {
		keys.WriteString(read(c.t, path+".pub"))
	}
	return rootless(c.t, "AuthorizedKeysFile "+c.write("authorized_keys", keys.String()))
}

// startAgent runs an ssh-agent, names it in SSH_AUTH_SOCK, and runs ssh-add with the arguments.
func (c client) startAgent(additions ...string) string {
	_, err := exec.LookPath("ssh-agent")
	labtest.Require(c.t, err == nil, "needs ssh-agent")
	dir, err := os.MkdirTemp("", "agent") // the home is too deep for a socket
	check(c.t, err)
	socket := filepath.Join(dir, "socket")
	agent := exec.CommandContext(c.t.Context(), "ssh-agent", "-D", "-a", socket)
	output, err := agent.StdoutPipe()
	check(c.t, err)
	check(c.t, agent.Start())
	c.t.Cleanup(func() {
		_ = agent.Wait()
		check(c.t, os.RemoveAll(dir))
	})
	_, err = bufio.NewReader(output).ReadString('\n')
	check(c.t, err)
	c.t.Setenv("SSH_AUTH_SOCK", socket)
	c.tool("ssh-add", additions...)
	return socket
}

func as(host *lab.Host, way schemas.Login) schemas.SSH {
	way.User = cmp.Or(way.User, host.User)
	return schemas.SSH{Login: way}
}

func TestKeyFormats(t *testing.T) {
	c := newClient(t)
	const passphrase = "open sésame"
	var keys []string
	for name, options := range map[string][]string{
		"ed25519":           nil,
		"ed25519-encrypted": {"-N", passphrase},
		"ecdsa":             {"-t", "ecdsa"},
		"ecdsa-pkcs8":       {"-t", "ecdsa", "-m", "PKCS8"},
		"rsa-pem":           {"-t", "rsa", "-b", "2048", "-m", "PEM"},
		"rsa-pem-encrypted": {"-t", "rsa", "-b", "2048", "-m", "PEM", "-N", passphrase},
	} {
		keys = append(keys, c.newKey(name, options...))
	}
	host := c.trusting(keys...)
	for _, path := range keys {
		c.connect(at(host), as(host, schemas.Login{PrivateKeyFile: "~/" + filepath.Base(path), Passphrase: passphrase}))
		mangled := "\ufeff\r\n  " + strings.ReplaceAll(strings.TrimSpace(read(t, path)), "\n", " \r\n  ")
		c.connect(at(host), as(host, schemas.Login{PrivateKey: mangled, Passphrase: passphrase}))
	}
}

func TestUnusableKeysAreExplainedWithoutADial(t *testing.T) {
	c, host := newClient(t), rootless(t)
	line := newRelay(t, host.Endpoint())
	plain, locked := c.newKey("plain"), c.newKey("locked", "-N", "secret")
	pkcs8 := c.newKey("pkcs8", "-t", "ecdsa", "-m", "PKCS8", "-N", "secret")
	text := read(t, plain)
	for want, way := range map[string]schemas.Login{
		"no such file":               {PrivateKeyFile: "~/missing"},
		"it is empty":                {PrivateKeyFile: c.write("empty", "")},
		"it is encrypted":            {PrivateKeyFile: locked},
		"does not decrypt it":        {PrivateKeyFile: locked, Passphrase: "wrong"},
		"rewrite the key":            {PrivateKeyFile: pkcs8, Passphrase: "secret"},
		"it is a public key":         {PrivateKeyFile: plain + ".pub"},
		"it is not a private key":    {PrivateKey: text[:len(text)/2]},
		"not an OpenSSH certificate": {PrivateKeyFile: plain, Certificate: plain + ".pub"},
		"nor a readable file":        {PrivateKeyFile: plain, Certificate: text},
	} {
		if failure := c.fails(line.target(), as(host, way), schemas.CodeLogin, want); strings.Contains(failure.Message, text[40:60]) {
			t.Errorf("%q quotes the key", failure)
		}
	}
	if failure := c.fails(line.target(), withKey(host, text), schemas.CodeInvalid, "is not a path"); strings.Contains(failure.Message, text[40:60]) {
		t.Errorf("%q quotes the key", failure)
	}
	line.expectDials(t, 0)

	c.write("missing", read(t, host.KeyFile))
	c.connect(line.target(), withKey(host, "~/missing"))
}

func TestDefaultKey(t *testing.T) {
	c, host := newClient(t), rootless(t)
	c.fails(at(host), schemas.SSH{}, schemas.CodeLogin, "there was no key to offer")
	c.write(".ssh/id_ed25519", read(t, host.KeyFile))
	c.restarted().connect(at(host), schemas.SSH{})
}

func TestRefusedLoginIsNotRepeated(t *testing.T) {
	c, host := newClient(t), rootless(t)
	line, stranger := newRelay(t, host.Endpoint()), c.newKey("stranger")
	for _, target := range []schemas.Target{booting(line.target()), line.target(), booting(line.target())} {
		c.fails(target, withKey(host, stranger), schemas.CodeLogin, fmt.Sprintf("refused the login of %q: offered %s; check ssh.user", host.User, stranger))
	}
	line.expectDials(t, 1)
}

func TestAgent(t *testing.T) {
	c := newClient(t)
	key := c.newKey("key", "-t", "rsa", "-b", "2048")
	host := c.trusting(key)
	socket := c.startAgent(c.newKey("stranger"), key)
	c.connect(at(host), schemas.SSH{})
	c.fails(at(host), as(host, schemas.Login{Agent: new(false)}), schemas.CodeLogin, "no key to offer")

	// A named key shuts out the agent's others, but the agent signs for one that cannot sign itself.
	c.fails(at(host), keyOf(host), schemas.CodeLogin)
	c.connect(at(host), as(host, schemas.Login{PrivateKeyFile: host.KeyFile, Agent: new(true)}))
	c.tool("ssh-keygen", "-p", "-a", "1", "-N", "secret", "-f", key)
	c.connect(at(host), withKey(host, key))
	c.connect(at(host), withKey(host, key+".pub"))

	t.Setenv("SSH_AUTH_SOCK", socket+"-stale")
	c.restarted().fails(at(host), schemas.SSH{}, schemas.CodeLogin, "the agent does not answer")
	c.write(".ssh/config", "IdentityAgent "+socket)
	c.connect(at(host), schemas.SSH{})
}

func TestAgentThatWillNotSign(t *testing.T) {
	for answer, want := range map[string]string{"exit 1": "failed to sign", "sleep 2": "no answer within 1s"} {
		c, host := newClient(t), rootless(t)
		prompt := c.write("prompt", "#!/bin/sh\n"+answer)
		check(t, os.Chmod(prompt, 0o700))
		t.Setenv("SSH_ASKPASS", prompt)
		t.Setenv("SSH_ASKPASS_REQUIRE", "force")
		c.startAgent("-c", host.KeyFile)
		c.fails(booting(at(host)), schemas.SSH{ConnectTimeout: schemas.Duration(time.Second)}, schemas.CodeLogin, "the agent did not sign", want)
	}
}

func TestAgentWithTooManyKeys(t *testing.T) {
	c := newClient(t)
	var keys []string
	for i := range 8 {
		keys = append(keys, c.newKey(fmt.Sprint("key", i)))
	}
	host := c.trusting(keys[7])
	c.startAgent(keys...)
	c.fails(at(host), schemas.SSH{}, schemas.CodeLogin, "MaxAuthTries")
	c.write(".ssh/config", "IdentityFile "+keys[7]+".pub")
	c.connect(at(host), schemas.SSH{})
}

func TestUserCertificates(t *testing.T) {
	c := newClient(t)
	authority := c.newKey("ca")
	host := rootless(t, "TrustedUserCAKeys "+authority+".pub")
	certified := func(name, validity string, options ...string) string {
		key := c.newKey(name, options...)
		c.tool("ssh-keygen", "-s", authority, "-I", name, "-n", host.User, "-V", validity, key+".pub")
		return key
	}
	key := certified("key", "-1m:+1h", "-t", "rsa", "-b", "2048")
	c.connect(at(host), withKey(host, key))
	c.connect(at(host), as(host, schemas.Login{PrivateKey: read(t, key), Certificate: read(t, key+"-cert.pub")}))
	c.connect(at(host), as(host, schemas.Login{PrivateKey: read(t, key), Certificate: "~/key-cert.pub"}))
	c.fails(at(host), as(host, schemas.Login{PrivateKey: read(t, key)}), schemas.CodeLogin, "refused")
	c.fails(at(host), as(host, schemas.Login{PrivateKeyFile: host.KeyFile, Certificate: "~/key-cert.pub"}), schemas.CodeLogin, "belongs to none of the keys")
	c.fails(at(host), withKey(host, certified("old", "-2h:-1h")), schemas.CodeLogin, `the certificate "old" has expired`)

	config := c.write("config", "IdentityFile "+c.write("copy", read(t, key))+"\nCertificateFile ~/key-cert.pub")
	c.connect(at(host), schemas.SSH{ConfigFile: config})
	c.startAgent(key)
	c.connect(at(host), schemas.SSH{})
}

func TestPasswords(t *testing.T) {
	for name, c := range map[string]struct {
		options lab.Options
		// attempt is what the server logs for each password that it refuses.
		attempt string
	}{
		"password":    {lab.Options{}, "Failed password"},
		"interactive": {lab.Options{SSHDConfig: []string{"PasswordAuthentication no", "KbdInteractiveAuthentication yes"}}, "Authentication failure"},
		"either":      {lab.Options{SSHDConfig: []string{"KbdInteractiveAuthentication yes"}}, "Failed "},
		"dropbear":    {lab.Options{Flavor: lab.BusyBox}, "Bad password"},
	} {
		t.Run(name, func(t *testing.T) {
			pool, host := newClient(t), labtest.Host(t, c.options)
			if c.options.Flavor == lab.Debian {
				run(t, host, "sed -i 's/pam_unix.so/& nodelay/' /etc/pam.d/common-auth")
			}
			pool.connect(at(host), as(host, schemas.Login{User: "careful", Password: lab.Password}))
			wrong := as(host, schemas.Login{User: "careful", Password: "not-the-password"})
			pool.fails(at(host), wrong, schemas.CodeLogin, `refused the login of "careful": offered the password; check`)
			expectLogged(t, host, c.attempt, 1)

			pool.write(".ssh/id_ed25519", read(t, host.KeyFile))
			pool.restarted().connect(at(host), wrong)
		})
	}
}

func TestKeyAndPasswordTogether(t *testing.T) {
	c, host := newClient(t), labtest.Host(t, lab.Options{SSHDConfig: []string{"AuthenticationMethods publickey,password"}})
	c.connect(at(host), as(host, schemas.Login{User: "careful", PrivateKeyFile: host.KeyFile, Password: lab.Password}))
	c.fails(at(host), as(host, schemas.Login{User: "careful", Password: lab.Password}), schemas.CodeLogin, "did not ask for the password")
	c.write(".ssh/id_ed25519", read(t, host.KeyFile))
	c.restarted().connect(at(host), as(host, schemas.Login{User: "careful", Password: lab.Password}))
}

func TestDropbear(t *testing.T) {
	c, host := newClient(t), labtest.Host(t, lab.Options{Flavor: lab.BusyBox})
	if got, want := c.connect(at(host), keyOf(host)).Machine.HostKey, "ssh-rsa "+fingerprint(t, host.HostKey); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	c.fails(at(host), withKey(host, c.newKey("stranger")), schemas.CodeLogin, "refused the login")
	behind := keyOf(host)
	behind.Jump = []string{host.Endpoint()}
	c.restarted().connect(at(host), behind)
}

func TestFallbacks(t *testing.T) {
	c, host := newClient(t), rootless(t)
	line := newRelay(t, host.Endpoint())
	closed := newRelay(t, host.Endpoint())
	closed.Close()
	port := func(r *relay) int { return r.Addr().(*net.TCPAddr).Port }
	target, settings := schemas.Target{Host: "127.0.0.1"}, withKey(host, c.newKey("stranger"))
	settings.Port = port(closed)
	settings.Fallbacks = []schemas.Login{{Port: port(line)}, {Port: port(line)}, {Port: port(line), User: "hardened", PrivateKeyFile: host.KeyFile}}
	c.fails(booting(target), settings, schemas.CodeLogin, "stranger", "Also tried", "connection refused", `"hardened"`)
	line.expectDials(t, 2)

	settings.Fallbacks = append(settings.Fallbacks, schemas.Login{Port: port(line), PrivateKeyFile: host.KeyFile}, schemas.Login{Port: port(line), User: "unneeded"})
	if conn := c.connect(target, settings); conn.User != host.User || conn.Machine.Address != line.Addr().String() {
		t.Errorf("logged in as %s at %s", conn.User, conn.Machine.Address)
	}
	line.expectDials(t, 5)
}
