package file_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestAuthorizedKeysConforms(t *testing.T) {
	const found = "/home/careful/.ssh/authorized_keys"
	key, other := newLoginKey(t).line, newLoginKey(t).line
	jobstest.Run(t, "authorized_keys", []jobstest.Case{{
		Name:  "new, with its directory",
		Given: "rm -r /home/plain/.ssh",
		Spec:  kinds.AuthorizedKeys{User: "plain", Keys: []string{key}, Exclusive: true},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "cd /home/plain/.ssh && stat -c '%a %U' . authorized_keys && cat authorized_keys", Want: "700 plain 600 plain " + key,
		Damage: []jobstest.Damage{
			{Script: "echo " + other + " >>/home/plain/.ssh/authorized_keys", Drift: []schemas.Drift{"unwanted keys"}},
			{Script: "chmod 666 /home/plain/.ssh/authorized_keys", Drift: []schemas.Drift{"owner or mode"}},
		},
		Leaves: []string{"/home/plain/.ssh"}, Undone: "700 plain",
	}, {
		Name:  "found",
		Given: "printf '%s\\n' '" + key + "' '" + other + "' >" + found,
		Spec:  kinds.AuthorizedKeys{User: "careful", Keys: []string{"no-pty " + key}},
		Drift: []schemas.Drift{"options"},
		Probe: "cat " + found, Want: "no-pty " + key + " " + other,
		Damage: []jobstest.Damage{{Script: "sed -i s/^no-pty/no-port-forwarding/ " + found, Drift: []schemas.Drift{"options"}}},
	}})
}
