package system_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// With no value, a setting keeps the kernel's, so only the host's files change.
func TestSysctlFiles(t *testing.T) {
	t.Parallel()
	r := rig.Start(t, lab.Options{})
	const ufw = "kernel/msgmax=1\n"
	r.Prints("mkdir /etc/ufw; echo ENABLED=no >/etc/ufw/ufw.conf; printf '"+ufw+"' >/etc/ufw/sysctl.conf", "")
	spec := kinds.Sysctl{Name: "kernel.msgmax"}
	r.Changes(spec)
	r.Prints("echo ENABLED=yes >/etc/ufw/ufw.conf; cat /etc/ufw/sysctl.conf", ufw)
	r.Changes(spec)
	r.Prints("echo ENABLED=no >/etc/ufw/ufw.conf; cat /etc/ufw/sysctl.conf", "# overridden by tfsystem: "+ufw)

	private := kinds.Sysctl{Name: "kernel.usermodehelper.bset"}
	r.Changes(private)
	r.Prints("stat -c %a "+spec.File()+" "+private.File(), "644\n600\n")
	r.ExpectStatus(r.As("plain").Observe(spec), schemas.Unchanged)

	spec.Ensure = schemas.Absent
	r.Changes(spec)
	r.Prints("cat /etc/ufw/sysctl.conf", ufw)
}
