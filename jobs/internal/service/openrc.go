package service

import (
	"context"
	_ "embed"
	"strconv"
	"strings"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// openRC is the initSystem of Alpine and Gentoo.
type openRC struct{ host jobs.Host }

//go:embed openrc.sh
var openRCScript string

// openRCStatuses names the exit codes of rc-service status. 1 and 2 are those of an LSB script whose process has died.
var openRCStatuses = map[string]struct {
	word     string
	activity kinds.Activity
}{
	"0": {"started", kinds.ServiceRunning}, "16": {"inactive", kinds.ServiceRunning},
	"4": {"stopping", kinds.ServiceChanging}, "8": {"starting", kinds.ServiceChanging},
	"3": {"stopped", kinds.ServiceStopped}, "1": {crashed, kinds.ServiceStopped}, "2": {crashed, kinds.ServiceStopped},
	"32": {crashed, kinds.ServiceStopped}, "64": {crashed, kinds.ServiceStopped},
}

const crashed = "crashed"

func (o openRC) look(ctx context.Context, spec kinds.Service) (kinds.ServiceState, error) {
	printed, err := jobs.Must(ctx, o.host.Query, "ask OpenRC", jobs.Script("name=%s\n", spec.Key())+openRCScript)
	if err != nil {
		return kinds.ServiceState{}, err
	}
	found := parseProperties([]byte(printed))
	status, known := openRCStatuses[found.get("status")]
	if !known {
		return kinds.ServiceState{}, schemas.Failf(schemas.CodeHost,
			"OpenRC did not report the service's state (exit code %s); fix its script", found.get("status")).WithDetail(strings.Join(found["said"], "\n"))
	}
	state := kinds.ServiceState{
		Init: kinds.OpenRC, Unit: spec.Key(), Exists: found.is("exists", "yes"), ActiveState: status.word,
		ServiceSettings: kinds.ServiceSettings{State: status.activity, Enabled: kinds.SwitchOff, Masked: kinds.SwitchOff},
	}
	if len(found["runlevel"]) > 0 {
		state.Enabled = kinds.SwitchOn
	}
	if state.State == kinds.ServiceRunning {
		state.PID, _ = strconv.ParseInt(found.get("pid"), 10, 64) // Not every service has one.
	}
	return state, nil
}

// reread has nothing to do, since OpenRC reads a script each time it runs it.
func (openRC) reread(context.Context) error { return nil }

// rcScript keeps the session's streams from a daemon that would hold them open.
const rcScript = `PATH=$PATH:/sbin:/usr/sbin; name=%s; said=$(mktemp) || exit
rc() { rc-service --nocolor -- "$name" "$1" </dev/null >>"$said" 2>&1; }
trap 'cat "$said" >&2; rm -f "$said"' EXIT
`

// rcClear takes down what is left of a service that has crashed. OpenRC counts that as started, and would not start it.
const rcClear = "rc stop || rc zap\n"

// rcStopOrphan does what OpenRC would, if it still had the script.
const rcStopOrphan = `start-stop-daemon --stop --retry 10 --pidfile "$(cat "/run/openrc/options/$name/pidfile")" >>"$said" 2>&1 &&
	rm -rf "/run/openrc/started/$name" "/run/openrc/options/$name" "/run/openrc/daemons/$name"`

func (o openRC) control(ctx context.Context, service kinds.ServiceState, action action) error {
	script := "rc " + string(action)
	switch {
	case !service.Exists && action == stop:
		script = rcStopOrphan
	case service.ActiveState == crashed:
		script = rcClear + script
	}
	output, err := o.run(ctx, service.Unit, script)
	if err != nil {
		return err
	}
	if action == reload && strings.Contains(string(output.Stderr), "unknown function") {
		return schemas.Failf(schemas.CodeUnsupported, "cannot be reloaded; give its script a reload command, or use restart_on in place of reload_on")
	}
	if err = output.Err(string(action) + " it"); err == nil && action != stop {
		err = o.watch(ctx, service.Unit, action)
	}
	if schemas.HasCode(err, schemas.CodeHost) && service.State == kinds.ServiceStopped {
		_, _ = o.run(ctx, service.Unit, rcClear) // No loop of crashes is left behind. If this fails too, the first failure says more.
	}
	return err
}

func (o openRC) run(ctx context.Context, name, script string) (jobs.Output, error) {
	return o.host.Run(ctx, jobs.Command{Script: jobs.Script(rcScript, name) + script, Env: map[string]string{"LC_ALL": "C"}})
}

// watch fails if the service goes down soon, even if a supervisor brings it back.
func (o openRC) watch(ctx context.Context, name string, after action) error {
	var pid int64
	began := time.Now()
	return jobs.Poll(ctx, blindWatch/4, func() (bool, error) {
		watched := time.Since(began)
		now, err := o.look(ctx, kinds.Service{Name: kinds.ServiceName(name)})
		reason := "it has " + now.ActiveState
		switch {
		case err != nil:
			return true, err
		case now.State != kinds.ServiceRunning:
		case pid != 0 && now.PID != pid:
			reason = "it ended, and its supervisor restarts it"
		default:
			pid = now.PID
			return watched >= blindWatch, nil
		}
		return true, schemas.Failf(schemas.CodeHost, "did not stay running after the %s (%s); fix what its log shows, and apply again", after, reason)
	})
}

func (o openRC) setEnabled(ctx context.Context, service kinds.ServiceState, to kinds.Switch) error {
	doing, script := "disable it", `rm -f /etc/runlevels/*/"$name"` // rc-update declines if the script has gone.
	if to.IsOn() {
		doing, script = "enable it", `rc-update add -- "$name" default`
	}
	return jobs.MustChange(ctx, o.host, doing, jobs.Script("name=%s\n", service.Unit)+script)
}

var errNoMasks = schemas.Failf(schemas.CodeUnsupported, `cannot be masked, since OpenRC has no masks; set state = "stopped" and enabled = false`)

func (openRC) setMasked(context.Context, kinds.ServiceState, kinds.Switch) error {
	return errNoMasks
}
