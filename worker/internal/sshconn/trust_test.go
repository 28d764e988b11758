package sshconn

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/schemas"
)

// listing is the known_hosts line that gives the host this key.
func listing(host *lab.Host, key string) string {
	return fmt.Sprintf("[%s]:%d %s\n", host.Address, host.Port, strings.TrimSpace(key))
}

func strictly(settings schemas.SSH) schemas.SSH {
	settings.HostKeyPolicy = schemas.Strict
	return settings
}

func TestRebuiltHost(t *testing.T) {
	c, host := newClient(t), rootless(t)
	c.fails(at(host), strictly(keyOf(host)), schemas.CodeHostKey, "strict")
	c.connect(at(host), keyOf(host))
	c.connect(instance(at(host), 1), keyOf(host))
	c.restarted().connect(at(host), strictly(keyOf(host)))

	check(t, host.Rebuild(t.Context()))
	c = c.restarted()
	settings := keyOf(host)
	settings.Fallbacks = []schemas.Login{{User: "other"}}
	failure := c.fails(booting(at(host)), settings, schemas.CodeHostKey, fingerprint(t, host.HostKey), "known_hosts:1")
	c.fails(at(host), settings, schemas.CodeHostKey)
	expectLogged(t, host, "[preauth]", 1)
	c.fails(instance(at(host), 1), keyOf(host), schemas.CodeHostKey, "instance_id")
	expectLogins(t, host, 0)

	// Each way out leads out.
	c.connect(instance(at(host), 2), keyOf(host))
	settings.HostKeyPolicy = schemas.Off
	c.connect(at(host), settings)
	settings.HostKeyPolicy, settings.HostKey = "", host.HostKey
	c.connect(at(host), settings)
	check(t, exec.Command("sh", "-c", regexp.MustCompile("`(.*)`").FindStringSubmatch(failure.Message)[1]).Run())
	c.connect(at(host), keyOf(host))
}

func TestStateNoticesAChangedKeyOnAFreshRunner(t *testing.T) {
	host := rootless(t)
	known := at(host)
	known.Known = newClient(t).connect(known, keyOf(host)).Machine
	newClient(t).connect(known, keyOf(host))

	check(t, host.Rebuild(t.Context()))
	c := newClient(t)
	c.fails(known, keyOf(host), schemas.CodeHostKey, "the state remembers "+known.Known.HostKey)
	expectLogins(t, host, 0)

	// Another job's connection, and the key that it learnt, do not let this one in.
	c.connect(at(host), keyOf(host))
	c.fails(known, keyOf(host), schemas.CodeHostKey)
	c.restarted().fails(known, keyOf(host), schemas.CodeHostKey)

	c.write(".ssh/known_hosts", listing(host, host.HostKey))
	c.restarted().connect(known, keyOf(host))
}

func TestUndoGoesOnlyToTheKnownMachine(t *testing.T) {
	c, host := newClient(t), rootless(t)
	successor := forwarding(t, host.KeyFile)
	c.write(".ssh/config", host.ClientConfig("web", host.KeyFile))
	first := c.connect(web, schemas.SSH{})
	undo := schemas.Target{Host: "web", Known: first.Machine, KnownOnly: true}
	if c.connect(undo, schemas.SSH{}) != first {
		t.Error("the undo did not share the connection")
	}

	c.write(".ssh/config", successor.ClientConfig("web", host.KeyFile)+"# moved\n")
	if got := c.restarted().connect(undo, schemas.SSH{}).Machine; got != undo.Known {
		t.Errorf("the undo went to %v", got)
	}
	check(t, host.Rebuild(t.Context()))
	c.restarted().fails(undo, schemas.SSH{HostKeyPolicy: schemas.Off}, schemas.CodeHostKey, "no longer the machine", "gone = true")
}

func TestHostWithSeveralKeys(t *testing.T) {
	c := newClient(t)
	rsa, ecdsa := c.newKey("rsa", "-t", "rsa", "-b", "2048"), c.newKey("ecdsa", "-t", "ecdsa")
	host := rootless(t, "HostKey "+rsa, "HostKey "+ecdsa)
	for _, key := range []string{read(t, rsa+".pub"), read(t, ecdsa+".pub"), host.HostKey} {
		settings := strictly(keyOf(host))
		settings.KnownHostsFile = c.write("hosts", listing(host, key))
		c.tool("ssh-keygen", "-H", "-f", settings.KnownHostsFile)
		machine := c.restarted().connect(at(host), settings).Machine
		if !strings.HasSuffix(machine.HostKey, fingerprint(t, key)) {
			t.Errorf("got %s for %s", machine.HostKey, key)
		}

		// The pooled connection may have shown another key than the one that the state remembers.
		c.connect(at(host), keyOf(host))
		c.connect(schemas.Target{Host: host.Endpoint(), Known: machine}, keyOf(host))
		c.connect(schemas.Target{Host: host.Endpoint(), Known: machine, KnownOnly: true}, keyOf(host))

		for _, pin := range []string{key, fingerprint(t, key)} {
			settings.KnownHostsFile, settings.HostKey = "", pin
			c.connect(at(host), settings)
		}
	}
	pinned := keyOf(host)
	pinned.HostKey = fingerprint(t, read(t, c.newKey("stranger")+".pub"))
	c.fails(at(host), pinned, schemas.CodeHostKey, "not the one in ssh.host_key")
}

func TestHostCertificate(t *testing.T) {
	c := newClient(t)
	authority, key := c.newKey("ca"), c.newKey("host", "-t", "ecdsa")
	c.tool("ssh-keygen", "-s", authority, "-h", "-I", "web", "-n", "web.example", key+".pub")
	host := rootless(t, "HostKey "+key, "HostCertificate "+key+"-cert.pub")
	c.write("etc/ssh_known_hosts", "@cert-authority *.example "+read(t, authority+".pub"))
	alias := func(name string) client {
		c.write(".ssh/config", "HostKeyAlias "+name+"\nStrictHostKeyChecking yes\n"+host.ClientConfig("web", host.KeyFile))
		return c.restarted()
	}
	if got, want := alias("web.example").connect(web, schemas.SSH{}).Machine.HostKey, fingerprint(t, read(t, key+".pub")); !strings.HasSuffix(got, want) {
		t.Errorf("the machine's key is %s, want %s", got, want)
	}
	alias("db.example").fails(web, schemas.SSH{}, schemas.CodeHostKey, "certificate is not valid")
	c.write(".ssh/known_hosts", "@revoked * "+read(t, authority+".pub"))
	alias("web.example").fails(web, schemas.SSH{}, schemas.CodeHostKey, "@revoked")
}

func TestSSHTrustsWhatWasLearnt(t *testing.T) {
	c, host := newClient(t), rootless(t)
	c.connect(at(host), keyOf(host))
	config := "StrictHostKeyChecking yes\nUserKnownHostsFile " + filepath.Join(c.home, ".ssh/known_hosts") + "\n" + host.ClientConfig("web", host.KeyFile)
	c.tool("ssh", "-F", c.write("config", config), "web", "true")
}

func TestDataSurvivesNewKeyExchanges(t *testing.T) {
	c, host := newClient(t), rootless(t, "RekeyLimit 256K")
	settings := keyOf(host)
	settings.Jump = []string{host.Endpoint()}
	session, err := c.connect(at(host), settings).Client.NewSession()
	check(t, err)
	defer session.Close()
	sent := bytes.Repeat([]byte("0123456789"), 400_000)
	session.Stdin = bytes.NewReader(sent)
	if got, err := session.Output("cat"); err != nil || !bytes.HasSuffix(got, sent) {
		t.Errorf("%d of %d bytes came back, %v", len(got), len(sent), err)
	}
}

func TestNoCommonAlgorithm(t *testing.T) {
	host := rootless(t, "Ciphers aes256-cbc")
	newClient(t).fails(booting(at(host)), keyOf(host), schemas.CodeLogin, "aes256-cbc", "enable a current one")
}
