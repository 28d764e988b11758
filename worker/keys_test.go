package worker_test

import (
	"crypto/ed25519"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// loginKey is a key pair, and the line of its public half.
type loginKey struct {
	ssh.Signer
	line string
}

func newLoginKey(t *testing.T) loginKey {
	_, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	signer, err := ssh.NewSignerFromKey(private)
	must(t, err)
	return loginKey{signer, strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))}
}

func (k loginKey) of(user string) kinds.AuthorizedKeys {
	return kinds.AuthorizedKeys{User: user, Keys: []string{k.line}}
}

func (k loginKey) bannedFor(user string) kinds.AuthorizedKeys {
	return kinds.AuthorizedKeys{User: user, Keys: []string{k.line}, Ensure: schemas.Absent}
}

func (b site) admits(user string, key loginKey, want bool) {
	b.t.Helper()
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(b.host.HostKey))
	must(b.t, err)
	client, err := ssh.Dial("tcp", b.host.Endpoint(), &ssh.ClientConfig{
		User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: ssh.FixedHostKey(hostKey),
	})
	if err == nil {
		_ = client.Close()
	}
	if (err == nil) != want || err != nil && !strings.Contains(err.Error(), "unable to authenticate") {
		b.t.Fatalf("logging in as %s gave %v; want success: %t\n%s", user, err, want, b.host.SSHDLog())
	}
}

func TestKeysGoWhereSSHDReadsThem(t *testing.T) {
	t.Parallel()
	host := labtest.Host(t, lab.Options{Stopped: true, SSHDConfig: []string{"Include more/*.conf", "AuthorizedKeysFile /etc/ssh/keys/%u"}})
	b := site{t: t, host: host, rig: newRig(t), root: recipient(t, host, "deploy")}
	b.root.Target.Sudo = true
	b.prints(`set -e; for user in ada bob eve off none; do useradd -m -p '*' $user; done; usermod -aG staff bob; mkdir /etc/ssh/more
cat >/etc/ssh/more/1.conf <<EOF
Match User deploy,plain
	AuthorizedKeysFile .ssh/authorized_keys .ssh/second
Match Group staff Address 10.0.0.0/8
	AuthorizedKeysFile /etc/ssh/outside
Match Group staff Address 127.0.0.0/8
	AuthorizedKeysFile "%h/my keys/%U" /etc/ssh/staff
Match User off
	PubkeyAuthentication no
Match User none
	AuthorizedKeysFile none
EOF`, "")
	must(t, host.StartSSHD())
	key, other := newLoginKey(t), newLoginKey(t)

	b.changes(key.of("ada"))
	b.admits("ada", key, true)
	b.prints("stat -c '%a %U' /etc/ssh/keys /etc/ssh/keys/ada; test ! -e /home/ada/.ssh", "755 root\n644 root\n")

	// A key that only other clients could use is still missing. A revocation reaches them all.
	b.prints("echo "+key.line+" >/etc/ssh/outside; echo "+other.line+" >/etc/ssh/staff", "")
	b.changes(key.of("bob"))
	b.admits("bob", key, true)
	expectStatus(t, b.one(converge(other.of("bob"), b.root)), schemas.Unchanged)
	b.changes(kinds.AuthorizedKeys{User: "bob", Keys: []string{newLoginKey(t).line}, Exclusive: true})
	b.admits("bob", key, false)
	b.admits("bob", other, false)
	b.prints("cat /etc/ssh/outside; stat -c '%a %U' /home/bob/my* /home/bob/my*/*", "700 bob\n600 bob\n")

	// Without root.
	b.prints("su plain -c 'echo "+other.line+" >~/.ssh/second'", "")
	plain := b
	plain.root = recipient(t, host, "plain")
	plain.changes(key.of("plain"), other.bannedFor("plain"))
	b.admits("plain", key, true)
	b.admits("plain", other, false)

	// A path is taken as it is.
	apart := key.of("eve")
	apart.Path = "/srv/boot/keys"
	b.changes(apart)
	b.prints("cat /srv/boot/keys; test ! -e /etc/ssh/keys/eve", key.line+"\n")

	// What sshd would refuse is no success.
	b.refuses(key.of("off"), "PubkeyAuthentication")
	b.refuses(key.of("none"), "reads no file of keys")
	b.prints("chmod 700 /etc/ssh/keys", "")
	b.admits("ada", key, false)
	b.refuses(key.of("ada"), "may not enter /etc/ssh/keys")
	b.prints("chgrp ada /etc/ssh/keys; chmod 750 /etc/ssh/keys; chmod 600 /etc/ssh/keys/ada", "")
	b.changes(key.of("ada"))
	b.admits("ada", key, true)

	// A user's link leads root nowhere outside the home either.
	b.prints("install -d -o eve /srv/eve; ln -s /etc /srv/eve/link; ln -s boot /srv/roots", "")
	apart.Path = "/srv/eve/link/keys"
	b.refuses(apart, "/srv/eve/link is a symbolic link")
	apart.Path = "/srv/roots/more"
	b.changes(apart)
	b.prints("cat /srv/boot/more", key.line+"\n")
}

func TestKeysThatWorkInTheHome(t *testing.T) {
	onEachFlavor(t, func(b site, flavor lab.Flavor) {
		const file = "/home/plain/.ssh/authorized_keys"
		key, other := newLoginKey(b.t), newLoginKey(b.t)
		marked := func() {
			must(b.t, b.host.WriteFile(file, []byte(kinds.ByteOrderMark+key.line+"\r\n"+other.line), 0o600))
		}
		marked()
		b.admits("plain", key, false)
		b.changes(key.of("plain"))
		b.admits("plain", key, true)
		b.admits("plain", other, true)
		marked()
		b.changes(key.bannedFor("plain"))
		b.admits("plain", other, true)

		// A home that others can write in stops a grant, but no revocation.
		b.prints("chgrp users /home/plain; chmod 775 /home/plain", "")
		b.admits("plain", other, false)
		swap := key.of("plain")
		swap.Dropped = other.of("plain").Fingerprints()
		b.refuses(swap, "others can write in the home directory")
		b.prints("cat "+file+"; chgrp plain /home/plain", "")

		if flavor == lab.BusyBox {
			b.refuses(swap, "others can write in the home directory")
			b.prints(`chmod 755 /home/plain; echo 'from="*" `+key.line+"' >"+file, "")
			b.admits("plain", key, false)
			b.refuses(kinds.AuthorizedKeys{User: "plain", Keys: []string{`from="*" ` + key.line}}, "Dropbear passes over")
			return
		}
		// Debian's sshd trusts the user's own group, and by default reads a second file.
		b.prints("echo "+other.line+" >"+file+"2", "")
		b.admits("plain", other, true)
		b.changes(swap)
		b.admits("plain", key, true)
		b.admits("plain", other, false)
		b.prints("ln -sf authorized_keys "+file+"2", "")
		b.changes(key.bannedFor("plain"))
	})
}

func TestKeysOfAnSSHDWithItsOwnConfiguration(t *testing.T) {
	t.Parallel()
	host := labtest.Host(t, lab.Options{Flavor: lab.Rootless})
	// It only looks, for a mistake would change this machine's own keys.
	result := newRig(t).one(observe(newLoginKey(t).of(host.User), recipient(t, host, host.User)))
	if state := decode[kinds.AuthorizedKeysState](t, result.Before); !strings.Contains(state.Path, "tfsystem-lab-") || !state.FileExists || state.Refusal != "" {
		t.Errorf("got %+v", state)
	}
}
