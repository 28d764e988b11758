package system

import (
	"context"
	_ "embed"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Reboot runs a kinds.Reboot.
var Reboot = jobs.Stepped(observeBoot, beginReboot)

//go:embed boot.sh
var bootScript string

const (
	phaseScript = `printf '%s\n' "$boot"
if [ -d /run/systemd/system ]; then systemctl is-system-running 2>/dev/null
elif [ -d /run/openrc/rc.starting ]; then echo starting
fi; :`
	// rebootScript stops the services first, which the BSDs' reboot would not.
	rebootScript = `if [ -d /run/systemd/system ]; then systemctl --no-ask-password reboot
elif [ "$(uname -s)" != Linux ]; then shutdown -r now
elif [ "$(cat /proc/1/comm)" = openrc-init ]; then openrc-shutdown --reboot now
else reboot
fi`
	// signalled is the least exit code of a script that a signal ended.
	signalled = 128
)

func observeBoot(ctx context.Context, job jobs.Job, _ kinds.Reboot) (kinds.RebootState, error) {
	printed, err := jobs.Must(ctx, job.Query, "learn when the host started", bootScript+phaseScript)
	boot, phase, _ := strings.Cut(strings.TrimRight(printed, "\n"), "\n")
	if err == nil && boot == "" {
		err = schemas.Failf(schemas.CodeUnsupported, "the host cannot tell one boot from the next; reboot it with system_cmd")
	}
	return kinds.RebootState{Boot: boot, Starting: phase == "initializing" || phase == "starting"}, err
}

// beginReboot ends the spec's boot and no other, so it may be repeated, by any worker and however late.
func beginReboot(ctx context.Context, job jobs.Job, spec kinds.Reboot) error {
	if err := jobs.RequireRoot(ctx, job, "reboot"); err != nil {
		return err
	}
	output, err := job.Change(ctx, bootScript+jobs.Script(`[ "$boot" = %s ] || exit 0`, spec.Boot)+"\n"+rebootScript)
	if err != nil || output.ExitCode > signalled {
		return err
	}
	return output.Err("reboot")
}
