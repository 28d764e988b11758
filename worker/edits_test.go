package worker_test

import (
	"crypto/ed25519"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// site is a lab host with a queue, and a way in as root.
type site struct {
	*rig
	t    *testing.T
	host *lab.Host
	root broker.Recipient
}

func newSite(t *testing.T, flavor lab.Flavor) site {
	b := site{t: t, host: labtest.Host(t, lab.Options{Flavor: flavor}), rig: newRig(t)}
	b.root = recipient(t, b.host, "deploy")
	b.root.Target.Sudo = true
	return b
}

func onEachFlavor(t *testing.T, test func(b site, flavor lab.Flavor)) {
	t.Parallel()
	for name, flavor := range map[string]lab.Flavor{"debian": lab.Debian, "busybox": lab.BusyBox} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(newSite(t, flavor), flavor)
		})
	}
}

func (b site) prints(script, want string) {
	b.t.Helper()
	cronExpect(b.t, b.host, script, want)
}

func (b site) changes(specs ...schemas.Spec) {
	b.t.Helper()
	var requests []broker.Request
	for _, spec := range specs {
		requests = append(requests, converge(spec, b.root))
	}
	for result := range b.start(b.t.Context(), requests...) {
		expectStatus(b.t, result, schemas.Changed)
	}
}

func (b site) refuses(spec schemas.Spec, words string) (detail string) {
	b.t.Helper()
	failure := b.one(converge(spec, b.root)).Failure
	if failure == nil || !strings.Contains(failure.Message, words) {
		b.t.Fatalf("%+v: got %#v, want a failure with %q", spec, failure, words)
	}
	return failure.Detail
}

func TestBlocksLinesAndKeysShareAFile(t *testing.T) {
	onEachFlavor(t, func(b site, _ lab.Flavor) {
		const file = "/home/plain/.ssh/authorized_keys"
		b.prints("ln -s "+file+" /srv/link", "")
		var specs []schemas.Spec
		for n := range 5 {
			specs = append(specs,
				kinds.Block{Path: "/srv/link", Name: fmt.Sprint(n), Content: new("# in a block")},
				kinds.Line{Path: file, Line: fmt.Sprint("# line ", n), After: "in a block"},
				kinds.AuthorizedKeys{User: "plain", Keys: []string{newPublicKey(b.t)}})
		}
		b.changes(specs...)
		b.prints("grep -c . "+file+"; ls -A /home/plain/.ssh", "26\nauthorized_keys\n")
	})
}

func TestLinks(t *testing.T) {
	onEachFlavor(t, func(b site, _ lab.Flavor) {
		b.prints("cd /srv; mkdir a b; touch a/f b/f; ln -s a current; ln -s loop loop", "")
		// The reader ends when it misses the file, or is told to.
		b.prints("cd /srv; set +e; (while [ -e current/f ] && [ ! -e /tmp/stop ]; do :; done; [ -e /tmp/stop ]; echo $? >/tmp/new; mv /tmp/new /tmp/read) >/dev/null 2>&1 &", "")
		for n := range 6 {
			b.changes(kinds.Link{Path: "/srv/current", Target: []string{"b", "/srv/a/"}[n%2]})
		}
		b.prints("touch /tmp/stop", "")
		awaitFile(b.t, b.host, "/tmp/read")
		b.prints("cd /srv; cat /tmp/read; ls -A a b", "0\na:\nf\n\nb:\nf\n")

		const odd = "-n $(x) 'é\n"
		b.changes(kinds.Link{Path: "/srv/loop", Target: "a"}, kinds.Link{Path: "/srv/" + odd, Target: odd + "\n"})
		b.refuses(kinds.Link{Path: "/srv/a", Target: "b"}, "is a directory")
		b.refuses(kinds.Link{Path: "/srv/a/f", Ensure: schemas.Absent}, "is a file")
		b.refuses(kinds.Link{Path: "/srv/none/link", Target: "b"}, "/srv/none does not exist")

		// The lock of what the link leads to is in other hands, and stays there.
		b.prints("mkdir -p /srv/.a.tfsystem-lock/job-AAAA", "")
		b.changes(kinds.Link{Path: "/srv/current", Ensure: schemas.Absent}, kinds.Link{Path: "/srv/" + odd, Ensure: schemas.Absent})
		b.prints("cd /srv; rmdir .a.tfsystem-lock/job-AAAA .a.tfsystem-lock; ls -A . a", ".:\na\nb\nloop\n\na:\nf\n")
	})
}

func newPublicKey(t *testing.T) string {
	public, _, err := ed25519.GenerateKey(nil)
	must(t, err)
	key, err := ssh.NewPublicKey(public)
	must(t, err)
	return string(ssh.MarshalAuthorizedKey(key))
}

func TestAuthorizedKeys(t *testing.T) {
	onEachFlavor(t, func(b site, _ lab.Flavor) {
		key := newPublicKey(b.t)
		spec := kinds.AuthorizedKeys{User: "plain", Keys: []string{key}}
		const in, describe = "cd /home/plain; ", "stat -c '%a %U' .ssh .ssh/authorized_keys"

		b.prints(in+"mv .ssh good; mkdir /srv/private; echo secret >/srv/private/authorized_keys", "")
		for setup, words := range map[string]string{
			"ln -s /srv/private .ssh":                                 "~/.ssh is a symbolic link",
			"mkdir .ssh; ln -s /srv/private/new .ssh/authorized_keys": "authorized_keys is a symbolic link",
			"mkdir .ssh; ln /srv/private/authorized_keys .ssh/":       "hard link",
			"mkdir .ssh; mkfifo .ssh/authorized_keys":                 "not a regular file",
		} {
			b.prints(in+setup, "")
			b.refuses(spec, words)
			b.prints(in+"rm -r .ssh; cd /srv/private; stat -c '%a %U' . *; cat *", "755 root\n644 root\nsecret\n")
		}
		b.refuses(kinds.AuthorizedKeys{User: "nobody", Keys: spec.Keys}, "does not exist")
		b.refuses(kinds.AuthorizedKeys{User: "ghost", Keys: spec.Keys}, "no user named")

		// What sshd would refuse is repaired, and the user gets in again.
		b.prints(in+`mv good .ssh; printf '#\000\377\201' >>.ssh/authorized_keys; cp .ssh/authorized_keys /tmp/old; chown -R deploy .ssh; chmod -R 777 .ssh`, "")
		b.changes(spec)
		b.prints(in+describe+"; head -n 2 .ssh/authorized_keys >/tmp/new; echo | cat /tmp/old - | cmp - /tmp/new", "700 plain\n600 plain\n")
		plain := recipient(b.t, b.host, "plain")
		expectFailure(b.t, b.one(converge(kinds.AuthorizedKeys{User: "deploy", Keys: spec.Keys}, plain)), schemas.CodePermission)

		// One's own link is followed.
		b.prints(in+"mv .ssh/authorized_keys keys; ln -s ../keys .ssh/authorized_keys", "")
		spec.Keys = []string{"restrict " + key}
		expectStatus(b.t, b.one(converge(spec, plain)), schemas.Changed)
		b.prints(in+"grep -c ^restrict keys; test -L .ssh/authorized_keys; mv keys .ssh/authorized_keys", "1\n")

		// Keys that root keeps from their user stay root's.
		b.prints(in+"chown -R root .ssh; chmod 755 .ssh; chmod 644 .ssh/*", "")
		spec.Exclusive = true
		b.changes(spec)
		b.prints(in+describe+"; tail -n +2 .ssh/authorized_keys", "755 root\n644 root\nrestrict "+key)

		b.changes(kinds.AuthorizedKeys{User: "plain", Ensure: schemas.Absent, Restore: [][]byte{[]byte(strings.TrimSpace(key))}})
		b.prints(in+"tail -n +2 .ssh/authorized_keys; tail -n 1 .ssh/authorized_keys >keys; mv keys .ssh/authorized_keys", key)
		b.changes(kinds.AuthorizedKeys{User: "plain", Ensure: schemas.Absent, Dropped: spec.Fingerprints(), RemoveEmpty: true})
		b.prints(in+"ls -A .ssh", "")
	})
}
