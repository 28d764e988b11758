package cli

import (
	"os"
	"path/filepath"
	"testing"
)

// A server of one's own creates no stream by itself, and has no members to list.
func TestRestoreIntoStockServer(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	stored, err := filepath.Abs("../../../../broker/backup/testdata/version1.zip")
	must(t, err)
	expectOutput(t, "^Made ", "keys", "init", "--dir", dir, "--no-ca")
	url := startStockServer(t, dir, "accounts {\n"+expectOutput(t, "nkey: ", "keys", "users", "--dir", dir)+"}\n")
	as := func(role string, args ...string) []string {
		return append(args, "--server", url, "--keys", dir+"/keys/"+role)
	}
	expectOutput(t, "^Added 21 events and 4 host keys", as("broker", "queue", "restore", stored)...)
	expectOutput(t, `"state":"current","streams":5,"current":5`, as("broker", "queue", "status", "--json")...)
	expectRefusal(t, "up to its system account", as("broker", "queue", "remove-node", "nats3")...)

	piped, err := program(t, as("auditor", "queue", "backup", "-")...).Output()
	must(t, err)
	must(t, os.WriteFile(dir+"/piped.zip", piped, 0o600))
	expectOutput(t, "is whole.* 22 events, 6 logins and 4 host keys", "queue", "verify", dir+"/piped.zip") // One more ends the job that ran.
	expectRefusal(t, "is not from tfsystem queue backup", "queue", "verify", dir+"/nats.conf")
}
