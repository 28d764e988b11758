package file_test

import (
	"crypto/ed25519"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/sshkey"
)

// loginKey is a key pair, and the line of its public half.
type loginKey struct {
	ssh.Signer
	line string
}

func newLoginKey(t testing.TB) loginKey {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	signer, err := ssh.NewSignerFromKey(private)
	if err != nil {
		t.Fatal(err)
	}
	return loginKey{signer, strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey())))}
}

func (k loginKey) of(user string) kinds.AuthorizedKeys {
	return kinds.AuthorizedKeys{User: field.AccountName(user), Keys: []string{k.line}}
}

func (k loginKey) bannedFor(user string) kinds.AuthorizedKeys {
	return kinds.AuthorizedKeys{User: field.AccountName(user), Keys: []string{k.line}, Ensure: schemas.Absent}
}

func admits(r rig.Rig, user string, key loginKey, want bool) {
	r.T.Helper()
	hostKey, _, _, _, err := ssh.ParseAuthorizedKey([]byte(r.Host.HostKey))
	r.Must(err)
	client, err := ssh.Dial("tcp", r.Host.Endpoint(), &ssh.ClientConfig{
		User: user, Auth: []ssh.AuthMethod{ssh.PublicKeys(key)}, HostKeyCallback: ssh.FixedHostKey(hostKey),
	})
	if err == nil {
		_ = client.Close()
	}
	if (err == nil) != want || err != nil && !strings.Contains(err.Error(), "unable to authenticate") {
		r.T.Fatalf("logging in as %s gave %v; want success: %t\n%s", user, err, want, r.Host.SSHDLog())
	}
}

func TestKeysGoWhereSSHDReadsThem(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{Stopped: true, SSHDConfig: []string{"Include more/*.conf", "AuthorizedKeysFile /etc/ssh/keys/%u"}})
	r.Prints(`set -e; for user in ada bob eve off none; do useradd -m -p '*' $user; done; usermod -aG staff bob; mkdir /etc/ssh/more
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
	r.Must(r.Host.StartSSHD())
	key, other := newLoginKey(t), newLoginKey(t)

	r.Changes(key.of("ada"))
	admits(r, "ada", key, true)
	r.Prints("stat -c '%a %U' /etc/ssh/keys /etc/ssh/keys/ada; test ! -e /home/ada/.ssh", "755 root\n644 root\n")

	// A key that only other clients could use is still missing. A revocation reaches them all.
	r.Prints("echo "+key.line+" >/etc/ssh/outside; echo "+other.line+" >/etc/ssh/staff", "")
	r.Changes(key.of("bob"))
	admits(r, "bob", key, true)
	r.ExpectStatus(r.Converge(other.of("bob")), schemas.Unchanged)
	r.Changes(kinds.AuthorizedKeys{User: "bob", Keys: []string{newLoginKey(t).line}, Exclusive: true})
	admits(r, "bob", key, false)
	admits(r, "bob", other, false)
	r.Prints("cat /etc/ssh/outside; stat -c '%a %U' /home/bob/my* /home/bob/my*/*", "700 bob\n600 bob\n")

	// Without root.
	r.Prints("su plain -c 'echo "+other.line+" >~/.ssh/second'", "")
	plain := r.As("plain")
	plain.Changes(key.of("plain"), other.bannedFor("plain"))
	admits(r, "plain", key, true)
	admits(r, "plain", other, false)

	// A path is taken as it is.
	apart := key.of("eve")
	apart.Path = "/srv/boot/keys"
	r.Changes(apart)
	r.Prints("cat /srv/boot/keys; test ! -e /etc/ssh/keys/eve", key.line+"\n")

	// What sshd would refuse is no success.
	r.Refuses(key.of("off"), "PubkeyAuthentication")
	r.Refuses(key.of("none"), "reads no file of keys")
	r.Prints("chmod 700 /etc/ssh/keys", "")
	admits(r, "ada", key, false)
	r.Refuses(key.of("ada"), "may not enter /etc/ssh/keys")
	r.Prints("chgrp ada /etc/ssh/keys; chmod 750 /etc/ssh/keys; chmod 600 /etc/ssh/keys/ada", "")
	r.Changes(key.of("ada"))
	admits(r, "ada", key, true)

	// A user's link leads root nowhere outside the home either.
	r.Prints("install -d -o eve /srv/eve; ln -s /etc /srv/eve/link; ln -s boot /srv/roots", "")
	apart.Path = "/srv/eve/link/keys"
	r.Refuses(apart, "/srv/eve/link is a symbolic link")
	apart.Path = "/srv/roots/more"
	r.Changes(apart)
	r.Prints("cat /srv/boot/more", key.line+"\n")
}

func TestKeysThatWorkInTheHome(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, flavor lab.Flavor) {
		const file = "/home/plain/.ssh/authorized_keys"
		key, other := newLoginKey(r.T), newLoginKey(r.T)
		marked := func() {
			r.Must(r.Host.WriteFile(file, []byte(sshkey.ByteOrderMark+key.line+"\r\n"+other.line), 0o600))
		}
		marked()
		admits(r, "plain", key, false)
		r.Changes(key.of("plain"))
		admits(r, "plain", key, true)
		admits(r, "plain", other, true)
		marked()
		r.Changes(key.bannedFor("plain"))
		admits(r, "plain", other, true)

		// A home that others can write in stops a grant, but no revocation.
		r.Prints("chgrp users /home/plain; chmod 775 /home/plain", "")
		admits(r, "plain", other, false)
		swap := key.of("plain")
		swap.Dropped = other.of("plain").Fingerprints()
		r.Refuses(swap, "others can write in the home directory")
		r.Prints("cat "+file+"; chgrp plain /home/plain", "")

		if flavor == lab.BusyBox {
			r.Refuses(swap, "others can write in the home directory")
			r.Prints(`chmod 755 /home/plain; echo 'from="*" `+key.line+"' >"+file, "")
			admits(r, "plain", key, false)
			r.Refuses(kinds.AuthorizedKeys{User: "plain", Keys: []string{`from="*" ` + key.line}}, "Dropbear passes over")
			return
		}
		// Debian's sshd trusts the user's own group, and by default reads a second file.
		r.Prints("echo "+other.line+" >"+file+"2", "")
		admits(r, "plain", other, true)
		r.Changes(swap)
		admits(r, "plain", key, true)
		admits(r, "plain", other, false)
		r.Prints("ln -sf authorized_keys "+file+"2", "")
		r.Changes(key.bannedFor("plain"))
	})
}

func TestKeysOfAnSSHDWithItsOwnConfiguration(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{Flavor: lab.Rootless})
	// It only looks, for a mistake would change this machine's own keys.
	result := r.As(r.Host.User).Observe(newLoginKey(t).of(r.Host.User))
	if state := rig.Before[kinds.AuthorizedKeysState](r, result); !strings.Contains(state.Path, "tfsystem-lab-") || !state.FileExists || state.Refusal != "" {
		t.Errorf("got %+v", state)
	}
}

func TestKeysAndTheOwnersOfTheirFiles(t *testing.T) {
	rig.OnEachFlavor(t, func(r rig.Rig, _ lab.Flavor) {
		key := newLoginKey(r.T).line + "\n"
		spec := kinds.AuthorizedKeys{User: "plain", Keys: []string{key}}
		const in, describe = "cd /home/plain; ", "stat -c '%a %U' .ssh .ssh/authorized_keys"

		r.Prints(in+"mv .ssh good; mkdir /srv/private; echo secret >/srv/private/authorized_keys", "")
		for setup, words := range map[string]string{
			"ln -s /srv/private .ssh":                                 "~/.ssh is a symbolic link",
			"mkdir .ssh; ln -s /srv/private/new .ssh/authorized_keys": "authorized_keys is a symbolic link",
			"mkdir .ssh; ln /srv/private/authorized_keys .ssh/":       "hard link",
			"mkdir .ssh; mkfifo .ssh/authorized_keys":                 "not a regular file",
		} {
			r.Prints(in+setup, "")
			r.Refuses(spec, words)
			r.Prints(in+"rm -r .ssh; cd /srv/private; stat -c '%a %U' . *; cat *", "755 root\n644 root\nsecret\n")
		}
		r.Refuses(kinds.AuthorizedKeys{User: "nobody", Keys: spec.Keys}, "does not exist")
		r.Refuses(kinds.AuthorizedKeys{User: "ghost", Keys: spec.Keys}, "no user named")

		// What sshd would refuse is repaired, and the user gets in again.
		r.Prints(in+`mv good .ssh; printf '#\000\377\201' >>.ssh/authorized_keys; cp .ssh/authorized_keys /tmp/old; chown -R deploy .ssh; chmod -R 777 .ssh`, "")
		r.Changes(spec)
		r.Prints(in+describe+"; head -n 2 .ssh/authorized_keys >/tmp/new; echo | cat /tmp/old - | cmp - /tmp/new", "700 plain\n600 plain\n")
		plain := r.As("plain")
		r.ExpectFailure(plain.Converge(kinds.AuthorizedKeys{User: "deploy", Keys: spec.Keys}), schemas.CodePermission)

		// One's own link is followed.
		r.Prints(in+"mv .ssh/authorized_keys keys; ln -s ../keys .ssh/authorized_keys", "")
		spec.Keys = []string{"restrict " + key}
		plain.Changes(spec)
		r.Prints(in+"grep -c ^restrict keys; test -L .ssh/authorized_keys; mv keys .ssh/authorized_keys", "1\n")

		// Keys that root keeps from their user stay root's.
		r.Prints(in+"chown -R root .ssh; chmod 755 .ssh; chmod 644 .ssh/*", "")
		spec.Exclusive = true
		r.Changes(spec)
		r.Prints(in+describe+"; tail -n +2 .ssh/authorized_keys", "755 root\n644 root\nrestrict "+key)
	})
}
