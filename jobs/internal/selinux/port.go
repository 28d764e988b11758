package selinux

import (
	"context"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Port runs a kinds.SELinuxPort.
var Port = jobs.Convergent(observePort, convergePort)

func observePort(ctx context.Context, job jobs.Job, spec kinds.SELinuxPort) (kinds.SELinuxPortState, error) {
	printed, err := read(ctx, job, `show "$store/ports.local"`)
	return parsePort(printed, spec), err
}

// parsePort reads lines such as "portcon tcp 80 - 90 system_u:object_r:http_port_t:s0".
func parsePort(printed string, spec kinds.SELinuxPort) (found kinds.SELinuxPortState) {
	for _, line := range texts.Significant(printed) {
		words := strings.Fields(strings.ReplaceAll(line, " - ", "-"))
		if len(words) >= 4 && words[1] == string(spec.Protocol) && words[2] == spec.Port.Clean() {
			found = kinds.SELinuxPortState{Exists: true, Type: parseLabel(words[3]).kind}
		}
	}
	return found
}

func convergePort(ctx context.Context, job jobs.Job, spec kinds.SELinuxPort, found kinds.SELinuxPortState) error {
	script := jobs.Script("semanage port %s -p %s", spec.Port.Clean(), string(spec.Protocol))
	switch {
	case spec.Ensure == schemas.Absent:
		script += " -d"
	case found.Exists:
		script += jobs.Script(" -m -t %s", string(spec.Type))
	default:
		script = addOrModify + "add " + script + jobs.Script(" -t %s", string(spec.Type))
	}
	return change(ctx, job, "set the port's type", semanageScript+script)
}

// addOrModify runs semanage with -a, and then with -m for the releases that do not go on to that by themselves.
const addOrModify = `add() {
	said=$("$@" -a 2>&1) && return
	case $said in *'already defined'*) "$@" -m ;; *) printf '%s\n' "$said" >&2; return 1 ;; esac
}
`
