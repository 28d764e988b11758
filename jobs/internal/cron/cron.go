// Package cron manages one entry of a user's crontab, or of a file in /etc/cron.d.
package cron

import (
	"context"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/crontab"
	"terraform.local/tfsystem/schemas/kinds"
)

// Entry runs a kinds.Cron.
var Entry = jobs.Convergent(observe, converge)

// table is a crontab as it was read.
type table struct {
	// dialect is empty if the host has no cron.
	dialect  crontab.Dialect
	owner    string
	text     string
	insecure bool
	daemonCheck
	// write replaces the text that was read, unless that has changed since. An empty one removes the table.
	write func(ctx context.Context, host jobs.Host, text string) error
}

// dialectScript sets $dialect without a fork. A BusyBox shell names its own applets without a path.
const dialectScript = `dialect=
if command -v crontab >/dev/null; then
	dialect=busybox
	IFS=:
	for dir in $PATH; do
		[ -x "$dir/crontab" ] || continue
		dialect=vixie
		for box in busybox busybox.suid busybox.nosuid bbsuid; do
			if [ "$dir/crontab" -ef /bin/$box ] || [ "$dir/crontab" -ef /usr/bin/$box ]; then dialect=busybox; fi
		done
		break
	done
	unset IFS
fi
`

func errNoCron() error {
	return schemas.Failf(schemas.CodeUnsupported, "the host has no crontab program; install cron (cronie on Red Hat) first")
}

func read(ctx context.Context, job jobs.Job, spec kinds.Cron) (table, error) {
	if draft, drafted := jobs.Drafted[table](job); drafted {
		return draft, nil
	}
	if spec.File != "" {
		return readFile(ctx, job, spec)
	}
	return readCrontab(ctx, job, spec)
}

func observe(ctx context.Context, job jobs.Job, spec kinds.Cron) (kinds.CronState, error) {
	found, err := read(ctx, job, spec)
	state := kinds.CronState{
		Dialect: found.dialect, Owner: found.owner, Insecure: found.insecure, Unterminated: texts.Terminated(found.text) != found.text,
		Survey: found,
	}
	if spec.Ensure != schemas.Absent && !spec.AsFound {
		state.Unfit, state.Obstacle = found.unfit, found.obstacle
		if spec.File != "" && found.text != "" {
			job.ExpectLabels(spec.Ensure, spec.ContentFile())
		}
		if err == nil && state.Obstacle == "" && spec.File != "" && found.dialect == crontab.Vixie {
			state.Obstacle, err = checkFile(ctx, job, found.text, spec)
		}
	}
	if own := spec.Entry().Find(slices.Collect(strings.Lines(found.text))); len(own) > 0 {
		state.Copies, state.Line = len(own), own[0].Line
		state.FromAnsible = slices.ContainsFunc(own, func(c crontab.Copy) bool { return c.First < c.Last })
	}
	return state, err
}

func converge(ctx context.Context, job jobs.Job, spec kinds.Cron, state kinds.CronState) error {
	if spec.Ensure != schemas.Absent {
		if err := checkRunnable(ctx, job, spec, state.Dialect); err != nil {
			return err
		}
		if state.Obstacle != "" {
			return schemas.Failf(schemas.CodeHost, "cron would not run it: %s", state.Obstacle)
		}
	}
	found := state.Survey.(table)
	draft := found
	draft.text, draft.unfit = edit(found.text, spec, found.dialect), false
	return job.Save(ctx, jobs.Draft{
		Value: draft, Write: func(ctx context.Context, host jobs.Host) error { return found.write(ctx, host, draft.text) },
		Now: found.insecure, // Whether that is mended depends on the spec.
	})
}

// checkRunnable refuses an entry that could be written, and would never run.
func checkRunnable(ctx context.Context, host jobs.Host, spec kinds.Cron, dialect crontab.Dialect) error {
	switch {
	case spec.AsFound:
		return schemas.Failf(schemas.CodeNotFound, "there is no such entry; give it a schedule and a command")
	case dialect == "":
		return errNoCron()
	case dialect == crontab.BusyBox && spec.File != "":
		return schemas.Failf(schemas.CodeUnsupported, "BusyBox's crond does not read %s; leave file unset", kinds.CronDir)
	case dialect == crontab.BusyBox && spec.Schedule.Clean() == "@reboot":
		if err := checkReboot(ctx, host); err != nil {
			return err
		}
	}
	return jobs.Users.Require(ctx, host, string(spec.User))
}

// checkReboot spares the other entries: a BusyBox built without crond's -d option crashes at @reboot.
func checkReboot(ctx context.Context, host jobs.Host) error {
	usage, err := host.Query(ctx, "crond --help 2>&1")
	if err != nil || strings.Contains(string(usage.Stdout), "-d N") {
		return err
	}
	return schemas.Failf(schemas.CodeUnsupported, "this build of BusyBox's crond cannot read @reboot; start the command from the init system")
}

func edit(text string, spec kinds.Cron, dialect crontab.Dialect) string {
	if spec.Ensure == schemas.Absent {
		return spec.Entry().Replace(text, "")
	}
	return spec.Entry().Replace(texts.Terminated(text), spec.Entry().Line(dialect)+"\n")
}
