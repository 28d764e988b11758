package sshconn

import (
	"fmt"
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

// A restriction is lines of the client configuration, and what comes of them. Without a code the login works.
type restriction struct {
	config string
	code   schemas.Code
	phrase string
}

// agreeWithSSH expects the pool and ssh itself to log in under the same restrictions, and under no others.
func agreeWithSSH(t *testing.T, c client, host *lab.Host, keyFile string, restrictions []restriction) {
	t.Helper()
	for _, r := range restrictions {
		known := c.write("known", "")
		config := c.write(".ssh/config", fmt.Sprintf("%s\nUserKnownHostsFile %s\nStrictHostKeyChecking accept-new\nBatchMode yes\nIdentitiesOnly yes\nGlobalKnownHostsFile none\n%s",
			r.config, known, host.ClientConfig("web", keyFile)))
		logins := strings.Count(host.SSHDLog(), "Accepted ")
		pool := c.restarted()
		_, err := pool.Get(t.Context(), time.Time{}, web, schemas.SSH{})
		pool.Close()
		switch {
		case r.code == "" && err != nil, r.code != "" && (!schemas.HasCode(err, r.code) || !strings.Contains(err.Error(), r.phrase)):
			t.Errorf("%s\ngives %v, want %s %q", r.config, err, r.code, r.phrase)
		case r.code != "" && strings.Count(host.SSHDLog(), "Accepted ") != logins:
			t.Errorf("%s\nlet us log in", r.config)
		}
		c.write("known", "")
		if said, err := exec.Command("ssh", "-F", config, "web", "true").CombinedOutput(); (err == nil) != (r.code == "") {
			t.Errorf("%s\nhas ssh end with %v: %s", r.config, err, said)
		}
	}
}

func TestWhatSSHRefusesIsRefused(t *testing.T) {
	c := newClient(t)
	host := rootless(t, "Ciphers aes128-ctr", "MACs hmac-sha2-256", "KexAlgorithms curve25519-sha256")
	own, stranger := c.write("own.pub", host.HostKey+"\n"), c.newKey("stranger")+".pub"
	revocations := func(name, key string) string {
		c.tool("ssh-keygen", "-k", "-f", filepath.Join(c.home, name), key)
		return "RevokedHostKeys " + filepath.Join(c.home, name)
	}
	script := c.write("lookup", "#!/bin/sh\n[ \"$2\" = ORDER ] || echo \"$1 $(cat \"$3\")\"\n")
	check(t, os.Chmod(script, 0o700))
	agreeWithSSH(t, c, host, host.KeyFile, []restriction{
		{config: "RevokedHostKeys " + stranger},
		{"RevokedHostKeys " + c.write("revoked", "# old\n\n"+read(t, stranger)+host.HostKey), schemas.CodeHostKey, "is revoked by"},
		{"StrictHostKeyChecking no\nRevokedHostKeys " + own, schemas.CodeHostKey, "is revoked by"},
		{"RevokedHostKeys " + c.home + "/missing", schemas.CodeHostKey, "cannot be checked"},
		{"RevokedHostKeys " + c.write("junk", "junk\n"), schemas.CodeHostKey, "junk:1 is not a public key"},
		{config: revocations("other.krl", stranger)},
		{revocations("own.krl", own), schemas.CodeHostKey, "is revoked by"},

		{config: "StrictHostKeyChecking yes\nKnownHostsCommand " + script + " %H %I " + own},
		{"KnownHostsCommand " + script + " %H %I " + stranger, schemas.CodeHostKey, "the KnownHostsCommand gives"},
		{config: "StrictHostKeyChecking yes\nKnownHostsCommand /bin/echo %H %t %K"},
		{"KnownHostsCommand /bin/false", schemas.CodeHostKey, "KnownHostsCommand failed"},

		{config: "Ciphers ^aes256-ctr\nMACs +hmac-sha1\nKexAlgorithms -ecdh-*\nHostKeyAlgorithms ssh-ed*\nRekeyLimit 1G 1h\nAddressFamily inet\nBindInterface lo"},
		{"Ciphers -aes128-*", schemas.CodeLogin, "permits"},
		{"MACs hmac-sha2-512", schemas.CodeLogin, "permits"},
		{"KexAlgorithms sntrup761x25519-sha512@openssh.com", schemas.CodeInvalid, "KexAlgorithms permits none"},
		{"HostKeyAlgorithms -ssh-ed25519", schemas.CodeLogin, "permits"},
		{"PubkeyAcceptedKeyTypes rsa-sha2-512", schemas.CodeLogin, "forbids the algorithm"},
		{"PubkeyAuthentication no", schemas.CodeLogin, "forbids publickey"},
		{"PreferredAuthentications password", schemas.CodeLogin, "forbids publickey"},
		{"AddressFamily inet6", schemas.CodeUnreachable, ""},
		{"BindInterface nothing0", schemas.CodeInvalid, "BindInterface"},

		{"StrictHostKeyCheking yes", schemas.CodeInvalid, `config:1: the keyword "stricthostkeycheking" is unknown`},
		{config: "IgnoreUnknown Use*\nUseFuture yes\nForwardAgent no"},
	})
	c.write(".ssh/config", "RefuseConnection retired\n"+host.ClientConfig("web", host.KeyFile))
	c.restarted().fails(web, schemas.SSH{}, schemas.CodeInvalid, "retired")

	c.write(".ssh/config", "BindAddress 127.9.9.9\n"+host.ClientConfig("web", host.KeyFile))
	c.restarted().connect(web, schemas.SSH{})
	expectLogged(t, host, "Accepted publickey for "+host.User+" from 127.9.9.9", 1)

	// A key that was once accepted unseen does not outweigh the command, whatever the instance.
	c.write(".ssh/config", "KnownHostsCommand "+script+" %H %I "+stranger+"\n"+host.ClientConfig("web", host.KeyFile))
	c.restarted().fails(web, schemas.SSH{}, schemas.CodeHostKey, "KnownHostsCommand")
	c.restarted().fails(instance(web, 1), schemas.SSH{}, schemas.CodeHostKey, "KnownHostsCommand")

	c.write(".ssh/config", "HostKeyAlias web\nCheckHostIP yes\n"+host.ClientConfig("web", host.KeyFile))
	c.write(".ssh/known_hosts", "web "+host.HostKey+"\n"+listing(host, read(t, stranger)))
	c.restarted().fails(web, schemas.SSH{}, schemas.CodeHostKey, "CheckHostIP")
}

func TestWeakSignaturesAreRefused(t *testing.T) {
	c := newClient(t)
	key := c.newKey("rsa", "-t", "rsa", "-b", "2048")
	c.tool("ssh-keygen", "-s", key, "-t", "ssh-rsa", "-h", "-I", "web", "-n", "web", key+".pub")
	host := rootless(t, "HostKey "+key, "HostKeyAlgorithms ssh-rsa", "PubkeyAcceptedAlgorithms ssh-ed25519,rsa-sha2-256", "AuthorizedKeysFile "+key+".pub")
	const old = "HostKeyAlgorithms +ssh-rsa\n"
	agreeWithSSH(t, c, host, key, []restriction{
		{"", schemas.CodeLogin, "permits"},
		{config: old + "PubkeyAcceptedAlgorithms rsa-sha2-256"},
		{old + "PubkeyAcceptedAlgorithms rsa-sha2-512", schemas.CodeLogin, "refused"},
		{old + "RequiredRSASize 3072", schemas.CodeHostKey, "RequiredRSASize"},
	})

	host = rootless(t, "HostKey "+key, "HostCertificate "+key+"-cert.pub")
	certified := "HostKeyAlias web\nStrictHostKeyChecking yes\nGlobalKnownHostsFile " + c.write("authorities", "@cert-authority web "+read(t, key+".pub")) + "\n"
	agreeWithSSH(t, c, host, host.KeyFile, []restriction{
		{certified, schemas.CodeHostKey, "CASignatureAlgorithms"},
		{config: certified + "CASignatureAlgorithms +ssh-rsa"},
	})
}

func TestAForbiddenPasswordIsNotSent(t *testing.T) {
	c, host := newClient(t), labtest.Host(t, lab.Options{})
	settings := schemas.SSH{Login: schemas.Login{User: "careful", Password: lab.Password}}
	for _, config := range []string{"PasswordAuthentication no\nChallengeResponseAuthentication no", "NumberOfPasswordPrompts 0", "PreferredAuthentications publickey"} {
		c.write(".ssh/config", config)
		c.restarted().fails(at(host), settings, schemas.CodeLogin, "forbids password")
	}
	c.write(".ssh/config", "PubkeyAuthentication no")
	c.restarted().connect(at(host), settings)
	expectLogins(t, host, 1)
}
