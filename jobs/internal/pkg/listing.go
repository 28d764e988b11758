package pkg

import (
	"context"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// List runs a kinds.PkgList.
var List = jobs.ReadOnly(listInstalled)

// gpg-pubkey is how rpm keeps the keys that it trusts.
const rpmListScript = `all=$(rpm -qa --qf '%{NAME}\n') || exit
printf '%s\n' "$all" | sed /^gpg-pubkey$/d`

// listScripts print the names of all installed packages, and of those that somebody asked for.
var listScripts = map[kinds.PkgManager]struct{ all, manual string }{
	kinds.Apt: {
		all: `all=$(dpkg-query -W -f '${db:Status-Status} ${binary:Package}\n') && native=$(dpkg --print-architecture) || exit
printf '%s\n' "$all" | sed -n -e "s/:$native\$//" -e 's/^installed //p'`,
		manual: "apt-mark showmanual",
	},
	kinds.Apk:  {all: `"$program" info`, manual: `sed -e '/^!/d' -e 's/[<>=~@].*//' /etc/apk/world`},
	kinds.Dnf:  {all: rpmListScript, manual: `"$program" -q --disablerepo='*' repoquery --userinstalled --qf '%{name}\n'`},
	kinds.Yum:  {all: rpmListScript},
	kinds.Brew: {all: `"$program" list --formula -1`, manual: `"$program" list --formula --installed-on-request`},
}

func listInstalled(ctx context.Context, job jobs.Job, spec kinds.PkgList) (kinds.Listing, error) {
	s, err := open(ctx, job, spec.Manager)
	if err != nil {
		return kinds.Listing{}, err
	}
	script := listScripts[s.name].all
	if spec.Manual {
		script = listScripts[s.name].manual
	}
	if script == "" {
		return kinds.Listing{}, schemas.Failf(schemas.CodeUnsupported, "%s cannot tell which packages were asked for; leave manual unset", s.name)
	}
	printed, err := jobs.Must(ctx, s.ask, "read the package database", script)
	return kinds.Listing{Manager: s.name, Names: slices.Compact(slices.Sorted(strings.FieldsSeq(printed)))}, err
}
