package sshconn_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestAHostWithOneKeyExchange(t *testing.T) {
	t.Parallel()
	for _, exchange := range []string{"diffie-hellman-group-exchange-sha256", "diffie-hellman-group16-sha512"} {
		r := rig.Start(t, lab.Options{SSHDConfig: []string{"KexAlgorithms " + exchange}})
		r.ExpectStatus(r.Observe(kinds.Ping{}), schemas.Unchanged)
	}
}
