package batch_test

import (
	"crypto/ed25519"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

const keysLock = "/home/plain/.ssh/.authorized_keys.tfsystem-lock"

func keys(r rig.Rig, ensure schemas.Ensure) (specs []schemas.Spec) {
	for n := range jobs {
		seed := make([]byte, ed25519.SeedSize)
		seed[0] = byte(n)
		public, err := ssh.NewPublicKey(ed25519.NewKeyFromSeed(seed).Public())
		r.Must(err)
		line := strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public))) + " batch"
		specs = append(specs, kinds.AuthorizedKeys{User: "plain", Ensure: ensure, Keys: []string{line}})
	}
	return specs
}

func TestKeysOfOneUserShareAWrite(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	r.Prints("cd ~plain/.ssh; echo '# foreign' >>authorized_keys; cp authorized_keys /tmp/found", "")
	logCalls(r, "mv", "")
	expectOutcomes(r, together(r, keysLock, keys(r, schemas.Present)...), jobs, 0, 0)
	expectFewWrites(r, "\n")
	r.Prints("cd ~plain/.ssh; grep -c ' batch$' authorized_keys; grep -v ' batch$' authorized_keys | cmp - /tmp/found; stat -c '%U %a' authorized_keys",
		"20\nplain 600\n")

	r.Prints("rm /tmp/calls", "")
	expectOutcomes(r, together(r, keysLock, keys(r, schemas.Absent)...), jobs, 0, 0)
	expectFewWrites(r, "\n")
	r.Prints("cd ~plain/.ssh; cmp authorized_keys /tmp/found; ls -A", "authorized_keys\n")
}

func TestNoKeyIsReportedRevokedWhenTheWriteFails(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	expectOutcomes(r, together(r, keysLock, keys(r, schemas.Present)...), jobs, 0, 0)
	logCalls(r, "mv", "echo 'No space left on device' >&2; exit 1")
	expectOutcomes(r, together(r, keysLock, keys(r, schemas.Absent)...), 0, 0, jobs)
	r.Prints("grep -c ' batch$' ~plain/.ssh/authorized_keys", "20\n")
}

func TestAKeyThatTwoResourcesGrantIsWrittenOnce(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	granted := keys(r, schemas.Present)
	expectOutcomes(r, together(r, keysLock, append(granted, granted[3])...), jobs, 1, 0)
	r.Prints("grep -c ' batch$' ~plain/.ssh/authorized_keys", "20\n")
}
