package worker_test

import (
	"crypto/ed25519"
	"fmt"
	"testing"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Three kinds reach one file by three ways, and none may lose another's edit.
func TestBlocksLinesAndKeysShareAFile(t *testing.T) {
	t.Parallel()
	const file = "/home/plain/.ssh/authorized_keys"
	for name, flavor := range map[string]lab.Flavor{"debian": lab.Debian, "busybox": lab.BusyBox} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host, r := labtest.Host(t, lab.Options{Flavor: flavor}), newRig(t)
			root := recipient(t, host, "deploy")
			root.Target.Sudo = true
			_, err := host.Run("ln -s " + file + " /srv/link")
			must(t, err)
			var requests []broker.Request
			for n := range 5 {
				requests = append(requests,
					converge(kinds.Block{Path: "/srv/link", Name: kinds.BlockName(fmt.Sprint(n)), Content: new(kinds.BlockContent("# in a block"))}, root),
					converge(kinds.Line{Path: file, Line: kinds.LineText(fmt.Sprint("# line ", n)), After: "in a block"}, root),
					converge(kinds.AuthorizedKeys{User: "plain", Keys: []string{newPublicKey(t)}}, root))
			}
			for result := range r.start(t.Context(), requests...) {
				expectStatus(t, result, schemas.Changed)
			}
			const want = "26\nauthorized_keys\n"
			if got, err := host.Run("grep -c . " + file + "; ls -A /home/plain/.ssh"); err != nil || got != want {
				t.Errorf("got %q (%v), want %q", got, err, want)
			}
		})
	}
}

func newPublicKey(t *testing.T) string {
	public, _, err := ed25519.GenerateKey(nil)
	must(t, err)
	key, err := ssh.NewPublicKey(public)
	must(t, err)
	return string(ssh.MarshalAuthorizedKey(key))
}
