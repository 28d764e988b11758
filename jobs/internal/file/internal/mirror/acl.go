package mirror

import (
	"path"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/tree"
)

// aclScript defines inherit, which gives a staged directory the default ACL of the real one, and
// carry, which gives a staged file the ACL of the one that it replaces, or none, and then the mode $2.
const aclScript = `root=%s acls=
has_setfacl() { [ -d /proc/sys ] && command -v setfacl >/dev/null; } # That of BSD has other options.
inherit() {
	has_setfacl || return 0
	mkdir -p "$1" && setfacl -k "$1" && default=$(getfacl -cdnEp "$root/$1") || return
	[ -z "$default" ] || printf '%%s\n' "$default" | setfacl -d --set-file=- "$1"
}
carry() {
	if has_setfacl; then setfacl -b "$1" && getfacl -cnEp "$root/$1" | setfacl --set-file=- "$1"
	else cp --attributes-only --preserve=mode "$root/$1" "$1" 2>/dev/null || :
	fi && chmod "$2" "$1"
}
`

// aclSteps go around the unpacking. All that is staged inherits the default ACL of the root, but a new entry is to
// inherit that of its own directory, and a replaced file nothing. Where ls shows no ACL, they do no more than ask it.
func (s *Survey) aclSteps(entries []tree.Entry) (before, after string) {
	var holders, replaced, carrying []string
	for _, entry := range entries {
		above := path.Dir(entry.Name)
		if held := s.nodes[entry.Name]; held.kind == schemas.Regular && entry.Type == schemas.Regular {
			replaced = append(replaced, entry.Name)
			carrying = append(carrying, jobs.Script("carry %s %s", "./"+entry.Name, s.modeOf(entry).String()))
		} else if above != "." && s.nodes[above].kind == schemas.Directory {
			holders = append(holders, above)
		}
	}
	holders = lists.Sorted(holders)
	if len(holders)+len(replaced) == 0 {
		return ":", ":"
	}
	inheriting := lists.Map(holders, func(dir string) string { return jobs.Script("inherit %s", "./"+dir) })
	ifAny := func(steps []string) string {
		return `if [ "$acls" ]; then ` + strings.Join(append(steps, ":"), " || exit\n") + "; fi"
	}
	listing := overNames("ls -ldn", slices.Concat([]string{"."}, holders, replaced))
	// A plus follows the mode. One in a name costs only time.
	detection := `case $(cd "$root" && ` + listing + ` 2>/dev/null) in *'+ '*) acls=1 ;; esac` + "\n"
	return jobs.Script(aclScript, s.root) + detection + ifAny(inheriting), ifAny(carrying)
}
