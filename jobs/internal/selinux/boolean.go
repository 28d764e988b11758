package selinux

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas/kinds"
)

// Boolean runs a kinds.SELinuxBoolean.
var Boolean = jobs.Convergent(observeBoolean, convergeBoolean)

const booleans = "/sys/fs/selinux/booleans/"

func observeBoolean(ctx context.Context, job jobs.Job, spec kinds.SELinuxBoolean) (kinds.SELinuxBooleanState, error) {
	printed, err := read(ctx, job, jobs.Script(`[ -e %[1]s ] || exit 0; read -r now _ <%[1]s; echo "$now"; show "$store/booleans.local"`, booleans+spec.Key()))
	return parseBoolean(printed, spec.Key()), err
}

// parseBoolean reads the present value, and then the local changes.
func parseBoolean(printed, name string) kinds.SELinuxBooleanState {
	now, local, exists := strings.Cut(printed, "\n")
	if !exists {
		return kinds.SELinuxBooleanState{}
	}
	found := kinds.SELinuxBooleanState{Exists: true, Value: new(now == "1"), Unpinned: true}
	for _, line := range texts.Significant(local) {
		key, text, _ := strings.Cut(line, "=")
		if value, err := strconv.ParseBool(strings.TrimSpace(text)); err == nil && strings.TrimSpace(key) == name {
			found.AtBoot, found.Unpinned = &value, false
		}
	}
	return found
}

// unpinScript uses the library of semanage, whose command line can only delete the changes to all booleans.
const unpinScript = `read -r python <"$(command -v semanage)"
${python#??} -c 'import seobject, sys; seobject.booleanRecords().delete(sys.argv[1])' %s || exit
`

func convergeBoolean(ctx context.Context, job jobs.Job, spec kinds.SELinuxBoolean, found kinds.SELinuxBooleanState) error {
	now := cmp.Or(spec.Value, found.Value, new(false))
	word := map[bool]string{true: "on", false: "off"}
	script := jobs.Script("[ -e %s ] || { echo 'no such boolean' >&2; exit 1; }\n", booleans+spec.Key())
	switch atBoot := cmp.Or(spec.AtBoot, now); {
	case spec.Unpinned && !found.Unpinned:
		script += semanageScript + jobs.Script(unpinScript, spec.Key())
	case !spec.Unpinned && (found.AtBoot == nil || *found.AtBoot != *atBoot):
		script += jobs.Script("setsebool -P %s %s || exit\n", spec.Key(), word[*atBoot])
	}
	return change(ctx, job, "set the boolean", script+jobs.Script("setsebool %s %s", spec.Key(), word[*now]))
}
