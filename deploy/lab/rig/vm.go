package rig

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab"
)

// OnVM runs a parallel test on a virtual machine of its own. Only make test-hosts has that test.
func OnVM(t *testing.T, test func(r Rig)) {
	t.Parallel()
	if lab.Everywhere() {
		t.Run(lab.VM.String(), func(t *testing.T) { test(Start(t, lab.Options{Flavor: lab.VM})) })
	}
}
