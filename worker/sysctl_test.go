package worker_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// With no value, a setting keeps the kernel's, so only the host's files change.
func TestSysctlFiles(t *testing.T) {
	t.Parallel()
	b := newSite(t, lab.Debian)
	const ufw = "kernel/msgmax=1\n"
	b.prints("mkdir /etc/ufw; echo ENABLED=no >/etc/ufw/ufw.conf; printf '"+ufw+"' >/etc/ufw/sysctl.conf", "")
	spec := kinds.Sysctl{Name: "kernel.msgmax"}
	b.changes(spec)
	b.prints("echo ENABLED=yes >/etc/ufw/ufw.conf; cat /etc/ufw/sysctl.conf", ufw)
	b.changes(spec)
	b.prints("echo ENABLED=no >/etc/ufw/ufw.conf; cat /etc/ufw/sysctl.conf", "# overridden by tfsystem: "+ufw)

	private := kinds.Sysctl{Name: "kernel.usermodehelper.bset"}
	b.changes(private)
	b.prints("stat -c %a "+spec.File()+" "+private.File(), "644\n600\n")
	expectStatus(t, b.one(observe(spec, recipient(t, b.host, "plain"))), schemas.Unchanged)

	spec.Ensure = schemas.Absent
	b.changes(spec)
	b.prints("cat /etc/ufw/sysctl.conf", ufw)
}
