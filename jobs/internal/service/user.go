package service

import (
	"cmp"
	"context"
	_ "embed"
	"errors"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// userHost runs each script as an account, with a systemctl that talks to that account's own systemd.
// Root has no business in the account's folders, whose links may lead anywhere.
type userHost struct {
	jobs.Host
	name string
}

//go:embed user.sh
var userScript string

// switchScript passes on the arguments of a Gather.
const switchScript = `user=%s script=%s
[ -d /run/systemd/system ] || { printf '\0361\ninit=other\n'; exit; }
if [ "$(id -un)" = "$user" ]; then eval "$script"; else exec runuser -u "$user" -- /bin/sh -c "$script" sh "$@"; fi`

func (u userHost) switched(script string) string {
	return jobs.Script(switchScript, u.name, userScript+script)
}

func (u userHost) Query(ctx context.Context, script string) (jobs.Output, error) {
	return u.Host.Query(ctx, u.switched(script))
}

func (u userHost) Gather(ctx context.Context, script, thing string) (jobs.Output, error) {
	return u.Host.Gather(ctx, u.switched(script), thing)
}

func (u userHost) Change(ctx context.Context, script string) (jobs.Output, error) {
	return u.Host.Change(ctx, u.switched(script))
}

func (u userHost) Run(ctx context.Context, command jobs.Command) (jobs.Output, error) {
	command.Script, command.User = userScript+command.Script, u.name
	return u.Host.Run(ctx, command)
}

// systemdOf is the manager that has a spec's unit.
func systemdOf(host jobs.Host, spec kinds.Service) systemd {
	if spec.User == "" {
		return systemd{host}
	}
	return systemd{userHost{host, string(spec.User)}}
}

const lingerFolder = "/var/lib/systemd/linger/"

// observeOfUser starts nothing. While the user's systemd is down, its units are stopped, and only their files can be seen.
func observeOfUser(ctx context.Context, job jobs.Job, spec kinds.Service) (found kinds.ServiceState, _ error) {
	uid, err := jobs.Users.Find(ctx, job, string(spec.User))
	if err != nil || uid == nil {
		gone := kinds.ServiceSettings{State: kinds.ServiceStopped, Enabled: kinds.SwitchOff, Masked: kinds.SwitchOff}
		return kinds.ServiceState{Unit: spec.Unit(), ServiceSettings: gone, Offline: true}, err
	}
	if login, err := job.Login(ctx); err != nil || login.UID != 0 && login.UID != *uid {
		return found, cmp.Or(err, jobs.RequireRoot(ctx, job, "reach the services of "+string(spec.User)))
	}
	mark, err := job.Inspect(ctx, lingerFolder+string(spec.User), jobs.Want{})
	if err != nil {
		return found, err
	}
	if !spec.EndLinger {
		found, err = lookWithSockets(ctx, job, spec)
	}
	if errors.Is(err, errNoInitSystem) {
		err = schemas.Failf(schemas.CodeUnsupported, "the host does not run systemd, which a user's own services need; leave user unset")
	}
	found.Lingers = mark.Type != schemas.Missing
	return found, err
}

// lingerScript returns when the user's systemd is up. A user without root's rights cannot start that, and waits for logind to.
const lingerScript = `user=%s
uid=$(id -u -- "$user") && loginctl --no-ask-password enable-linger -- "$user" || exit
[ "$(id -u)" != 0 ] || exec systemctl --no-ask-password start "user@$uid.service"
for _ in 1 2 3 4 5 6 7 8 9 10; do systemctl -q is-active "user@$uid.service" && exit; sleep 1; done
echo "user@$uid.service has not started" >&2; exit 1`

// endLingerScript does not leave it to logind to stop a systemd that no login needs: the account may be deleted next.
const endLingerScript = `user=%s
uid=$(id -u -- "$user") && loginctl --no-ask-password disable-linger -- "$user" || exit
case $(loginctl show-user --value -p State "$uid" 2>/dev/null) in active | online | opening) exit ;; esac
[ "$(id -u)" != 0 ] || systemctl --no-ask-password stop "user@$uid.service"`

var lingerCauses = []jobs.Cause{
	jobs.Because(`user@\d+\.service`, schemas.CodeHost, "its systemd does not start; check that the host has pam_systemd, from the package libpam-systemd or systemd-pam"),
	jobs.Because(`(?i)access denied|authentication required|PolicyKit`, schemas.CodePermission, "permission denied"),
	jobs.Because(`(?i)connect to .*bus|login1`, schemas.CodeUnsupported, "systemd-logind does not answer; install and start dbus"),
}

func changeLinger(ctx context.Context, host jobs.Host, doing, script string, spec kinds.Service) error {
	output, err := host.Run(ctx, jobs.Command{Script: jobs.Script(script, string(spec.User)), Env: map[string]string{"LC_ALL": "C"}})
	return cmp.Or(err, output.Err(doing, lingerCauses...))
}

// convergeOfUser first brings up the user's systemd, if the service needs that.
func convergeOfUser(ctx context.Context, job jobs.Job, spec kinds.Service, found kinds.ServiceState) (err error) {
	if err := jobs.Users.Require(ctx, job, string(spec.User)); err != nil {
		return err
	}
	switch {
	case spec.EndLinger:
		return changeLinger(ctx, job, "end the user's lingering", endLingerScript, spec)
	case found.Offline && spec.Misses(found): // It is refused, so nothing is started for it.
	case spec.NeedsLinger() && (!found.Lingers || found.Offline):
		wasOffline := found.Offline
		if err := changeLinger(ctx, job, "let the user linger", lingerScript, spec); err != nil {
			return err
		}
		if found, err = lookWithSockets(ctx, job, spec); err != nil {
			return err
		}
		if wasOffline { // What runs now has only just read its configuration.
			spec.Restart, spec.Reload = false, false
		}
	}
	return convergeUnit(ctx, job, spec, found)
}

// journalScript is for the job's own account, since a user may not be let to read even its own lines.
func (u userHost) journalScript(unit string) string {
	return jobs.Script(`uid=$(id -u -- %s); `+lastLinesScript+` _UID="$uid" _SYSTEMD_USER_UNIT=%s + _UID="$uid" USER_UNIT=%[2]s`, u.name, unit)
}
