// Package selinux makes local changes to the policy of SELinux.
//
// It reads them from the files in which libsemanage keeps them, since each run of semanage takes seconds.
package selinux

import (
	"cmp"
	"context"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// storeScript ends the script unless SELinux is on. Otherwise it sets $config to the policy's folder, and $store to that of its sources.
const storeScript = `[ -e /sys/fs/selinux/enforce ] || exit 0
policy=targeted
while IFS='= 	' read -r name value _ || [ -n "$name" ]; do [ "$name" != SELINUXTYPE ] || policy=$value; name=; done </etc/selinux/config || exit
policy=${policy#\"}; policy=${policy%%[!A-Za-z0-9_.-]*}
config=/etc/selinux/$policy store=/var/lib/selinux/$policy/active
[ ! -d "$config/active" ] || store=$config/active
show() { if [ -e "$1" ]; then cat "$1"; elif [ ! -d "${1%/*}" ] || [ ! -x "${1%/*}" ]; then ls "${1%/*}/."; fi; }
`

// read runs a script after storeScript. In it, show prints a file that need not exist.
func read(ctx context.Context, host jobs.Host, script string) (string, error) {
	output, err := host.Query(ctx, storeScript+script)
	return string(output.Stdout), cmp.Or(err, output.Err("read the local changes to the SELinux policy"))
}

const (
	onScript       = "export LC_ALL=C PATH=\"$PATH:/usr/sbin:/sbin\"\n[ -e /sys/fs/selinux/enforce ] || { echo 'SELinux is off' >&2; exit 1; }\n"
	semanageScript = "command -v semanage >/dev/null || { echo 'no semanage' >&2; exit 1; }\n"
)

var causes = []jobs.Cause{
	jobs.Because("^SELinux is off", schemas.CodeUnsupported, "SELinux is disabled on this host; enable it and reboot, or leave the host out with hosts or when"),
	jobs.Because("^no semanage", schemas.CodeUnsupported, "the host has no semanage; install policycoreutils-python-utils"),
	jobs.Because("^no such boolean", schemas.CodeNotFound, "the policy has no such boolean; check the name with getsebool -a, or install the package that brings it"),
	jobs.Because("must be a port type", schemas.CodeNotFound, "the policy has no such type for ports; check it with semanage port -l"),
	jobs.Because("must be a file or device type", schemas.CodeNotFound, "the policy has no such type for files; check it, or install the package that brings it"),
	jobs.Because("conflicts with equivalency rule", schemas.CodeRejected, "the policy labels that path as it does another; write the pattern for that one"),
	jobs.Because("overlap", schemas.CodeRejected, "it overlaps another local range; change or remove one of them"),
	jobs.Because("Could not get direct .* lock", schemas.CodeConflict, "another program is changing the policy; apply again"),
}

// change lets the script finish whatever becomes of the job, since it rebuilds the policy.
func change(ctx context.Context, host jobs.Host, doing, script string) error {
	if err := jobs.RequireRoot(ctx, host, doing); err != nil {
		return err
	}
	output, err := host.Run(ctx, jobs.Command{Script: onScript + script, Finish: true})
	return cmp.Or(err, output.Err(doing, causes...))
}
