package acl

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/acl"
	"terraform.local/tfsystem/schemas/shellwords"
)

// The script's own exit codes.
const (
	exitNotLinux = 80 + iota
	exitNoProgram
)

// readScript is for Host.Gather, and runs one getfacl for all paths. Those of other systems have other options.
var readScript = fmt.Sprintf(`[ -d /proc/sys ] || exit %d
command -v getfacl >/dev/null || exit %d
`, exitNotLinux, exitNoProgram) + `[ $# -gt 1 ] || { printf '\036%s\n' 1; exec getfacl -cnEp -- "$1"; }
listed=$(getfacl -nEp -- "$@") || exit
n=0
while IFS= read -r line; do
	case $line in
	'# file:'*) n=$((n + 1)); printf '\036%s\n' $n ;;
	*) printf '%s\n' "$line" ;;
	esac
done <<END
$listed
END`

func read(ctx context.Context, host jobs.Host, path string) (acl.Lists, error) {
	output, err := host.Gather(ctx, readScript, path)
	switch {
	case err != nil:
		return acl.Lists{}, err
	case output.ExitCode == exitNotLinux:
		return acl.Lists{}, schemas.Failf(schemas.CodeUnsupported, "only the access control lists of Linux are supported; use system_cmd")
	case output.ExitCode == exitNoProgram:
		return acl.Lists{}, schemas.Failf(schemas.CodeUnsupported, "the host has no getfacl; install the package acl first")
	case output.ExitCode != 0:
		return acl.Lists{}, output.Err("read its list")
	}
	found, err := acl.Parse(string(output.Stdout))
	if err != nil {
		return found, schemas.Failf(schemas.CodeHost, "cannot read what getfacl prints: %v", err)
	}
	return found, nil
}

var unsupported = jobs.Because("Operation not supported", schemas.CodeUnsupported, "its file system has no POSIX ACLs; mount that with the option acl, or choose another path")

// write names only the entries that change, and the mask. setfacl sets them all in one step.
func write(ctx context.Context, host jobs.Host, s survey, isDefault bool) error {
	prefix := ""
	if isDefault {
		prefix = "default:"
	}
	var set, removed []string
	for _, tag := range s.changed.Tags() {
		if !s.held.Has(tag) || s.held[tag] != s.changed[tag] || tag == acl.Mask {
			set = append(set, prefix+acl.Entry{Tag: tag, Rights: s.changed[tag]}.String())
		}
	}
	for _, tag := range s.held.Tags() {
		if !s.changed.Has(tag) {
			removed = append(removed, prefix+string(tag))
		}
	}
	words := []string{"setfacl", "-n"}
	if set != nil {
		words = append(words, "-m", strings.Join(set, ","))
	}
	if len(s.changed) == 0 {
		words = append(words, "-k")
	} else if removed != nil {
		words = append(words, "-x", strings.Join(removed, ","))
	}
	output, err := host.Change(ctx, "exec "+shellwords.Join(append(words, "--", s.node.Path)...))
	return cmp.Or(err, output.Err("change its list", unsupported))
}
