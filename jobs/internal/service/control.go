package service

import (
	"context"
	"strings"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/wait"
)

const (
	// A process must live this long after a start. systemd counts most as started before they have done anything.
	blindWatch = 2 * time.Second
	// readyWatch is for a service that has said that it is ready.
	readyWatch = 500 * time.Millisecond
)

func (s systemd) control(ctx context.Context, service kinds.ServiceState, action action) error {
	// A start would wait out RestartSec, and do nothing for a SysV daemon that systemd takes to be running.
	if action == start && (strings.HasPrefix(service.SubState, "auto-restart") || service.ActiveState == "active") {
		action = restart
	} else if action == follow {
		action = start
	}
	script := jobs.Script("systemctl --no-ask-password %s -- %s", string(action), service.Unit)
	var baseline properties
	switch action {
	case start, restart:
		// Earlier crashes must not count against this start's rate limit.
		script = jobs.Script("systemctl --no-ask-password reset-failed -- %s 2>/dev/null\n", service.Unit) + script
	case reload:
		var err error
		if baseline, err = s.status(ctx, service.Unit); err != nil {
			return err
		} else if baseline.is("CanReload", "no") {
			return schemas.Failf(schemas.CodeUnsupported, "cannot be reloaded; give its unit an ExecReload, or use restart_on in place of reload_on")
		}
	}
	output, err := s.host.Run(ctx, jobs.Command{Script: script, Env: map[string]string{"LC_ALL": "C"}})
	if err != nil {
		return err
	}
	err = s.failure(ctx, output, string(action)+" it")
	if err == nil && action != stop {
		err = s.watch(ctx, service.Unit, action, baseline)
	}
	if err == nil && action != stop && service.SysV {
		err = s.askScript(ctx, service.Unit, action)
	}
	if !schemas.HasCode(err, schemas.CodeHost) {
		return err
	}
	failure := schemas.AsFailure(err)
	failure = failure.WithDetail(strings.TrimSpace(failure.Detail + "\n" + s.journal(ctx, service.Unit)))
	if service.State == kinds.ServiceStopped {
		// No loop of crashes is left behind. If this fails too, the first failure says more.
		_ = s.change(ctx, "stop it", service.Unit, `ctl stop --no-block -- "$unit"`)
	}
	return failure
}

func (s systemd) status(ctx context.Context, unit string) (properties, error) {
	return s.ask(ctx, `show ActiveState,SubState,Type,Result,ExecMainStatus,CanReload,SourcePath,ActiveEnterTimestampMonotonic "$@"`, unit)
}

// watch fails if the unit goes down soon, even if systemd brings it back. baseline may be nil.
func (s systemd) watch(ctx context.Context, unit string, after action, baseline properties) error {
	first, err := s.stillRunning(ctx, unit, after, baseline)
	if err != nil || first.watchTime() == 0 {
		return err
	}
	if !wait.Sleep(ctx, first.watchTime()) {
		return ctx.Err()
	}
	_, err = s.stillRunning(ctx, unit, after, first)
	return err
}

// stillRunning fails unless the unit runs, and has not been started again since earlier, if that is set.
func (s systemd) stillRunning(ctx context.Context, unit string, after action, earlier properties) (properties, error) {
	const since = "ActiveEnterTimestampMonotonic"
	now, err := s.status(ctx, unit)
	if err == nil && (now.activity() != kinds.ServiceRunning || earlier != nil && now.get(since) != earlier.get(since)) {
		err = errStopped(after, now.exitReason())
	}
	return now, err
}

// askScript fails if the daemon of a SysV script is not running.
func (s systemd) askScript(ctx context.Context, unit string, after action) error {
	now, err := s.look(ctx, kinds.Service{Name: kinds.ServiceName(unit)})
	if err == nil && now.State != kinds.ServiceRunning {
		err = errStopped(after, "its script's status says so")
	}
	return err
}

func errStopped(after action, reason string) error {
	return schemas.Failf(schemas.CodeHost, "did not stay running after the %s (%s); fix what its journal shows, and apply again", after, reason)
}

// watchTime is zero for a unit with no process to lose, such as a timer.
func (p properties) watchTime() time.Duration {
	switch {
	case p.is("Type", "simple", "exec", "idle"), strings.Contains(p.get("SourcePath"), "/init.d/"):
		return blindWatch
	case p.is("Type", "forking", "notify", "notify-reload", "dbus"):
		return readyWatch
	}
	return 0
}

// exitReason says what became of a unit that went down.
func (p properties) exitReason() string {
	switch {
	case p.is("Result", "exit-code"):
		return "exit code " + p.get("ExecMainStatus")
	case !p.is("Result", "success"):
		return "result " + p.get("Result")
	case p.activity() == kinds.ServiceStopped:
		return "it ended, or a condition of its unit is not met"
	}
	return "it ended, and systemd restarts it"
}

const lastLinesScript = "journalctl --sync 2>/dev/null; journalctl --no-pager --quiet --boot --lines=20"

// journal is the unit's last lines, or why they cannot be read.
func (s systemd) journal(ctx context.Context, unit string) string {
	// journalctl reads a name as a pattern only if it has a wildcard, which no unit's name can.
	host, script := s.host, lastLinesScript+jobs.Script(" --unit=%s", unit)
	if user, is := host.(userHost); is {
		host, script = user.Host, user.journalScript(unit)
	}
	output, err := host.Query(ctx, script)
	if err != nil {
		return "Its journal cannot be read: " + err.Error()
	}
	return output.Tail()
}
