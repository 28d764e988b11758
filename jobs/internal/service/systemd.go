package service

import (
	"context"
	_ "embed"
	"regexp"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/shellwords"
)

// systemd is the initSystem of a host that was booted with it, or that of one of its users.
type systemd struct{ host jobs.Host }

// foldersScript names where systemctl puts its links, unless user.sh has.
const foldersScript = `: "${tf_admin=/etc/systemd/system}" "${tf_runtime=/run/systemd/system}" "${tf_scope=system}"` + "\n"

var (
	//go:embed show.sh
	showScript string
	//go:embed look.sh
	lookScript string
)

// statusScript asks a SysV script, which may take its time and so shares no run with other units.
const statusScript = `script=%s
grep -qs status "$script" || exit 0
said=$(SYSTEMCTL_SKIP_REDIRECT=1 _SYSTEMCTL_SKIP_REDIRECT=1 "$script" status 2>&1 </dev/null)
status=$?
# A script that cannot tell fails as one does whose daemon has died.
case $said in *[Uu]sage* | *USAGE* | *'ermission denied'* | *'not permitted'* | *'yntax error'*) ;; *) printf $status ;; esac`

func (s systemd) look(ctx context.Context, spec kinds.Service) (kinds.ServiceState, error) {
	found, err := s.ask(ctx, lookScript, spec.Unit())
	// systemd does not follow the daemon of a SysV script, and counts it as active until it is told to stop it.
	if script := found.sysVScript(); script != "" && found.is("ActiveState", "active") {
		var status string
		status, err = jobs.Must(ctx, s.host.Query, "ask its script", jobs.Script(statusScript, script))
		found["status"] = []string{status}
	}
	if err == nil && found.is("NeedDaemonReload", "yes") {
		var verdict string
		verdict, err = jobs.Must(ctx, s.host.Query, "ask systemd", "set -- "+shellwords.Join(found.loadedFiles()...)+"\n"+staleScript)
		found["NeedDaemonReload"] = []string{verdict}
	}
	return found.serviceState(), err
}

// staleScript checks a NeedDaemonReload by the unit's own files. From version 254 on, systemd says yes for every unit,
// even one that has no file, once any has been enabled or disabled without a reload.
const staleScript = `[ "$(systemctl show -p NeedDaemonReload init.scope)" = NeedDaemonReload=yes ] || { printf yes; exit; }
for moment in UnitsLoadTimestamp UnitsLoadStartTimestamp; do
	loaded=$(systemctl show --value --timestamp=us+utc -p $moment) && [ "$loaded" ] && break
done
[ $# = 0 ] || { newer=$(find -L "$@" -newerct "$loaded" 2>/dev/null) && [ -z "$newer" ]; } && printf no || printf yes`

// ask runs a script that follows show.sh.
func (s systemd) ask(ctx context.Context, script, unit string) (properties, error) {
	output, err := s.host.Gather(ctx, foldersScript+showScript+script, unit)
	if err != nil {
		return nil, err
	}
	found := parseProperties(output.Stdout)
	switch {
	case output.ExitCode != 0:
		return nil, s.failure(ctx, output, "ask systemd")
	case found.is("init", "openrc"):
		return nil, errRunsOpenRC
	case found.is("init", "other"):
		return nil, errNoInitSystem
	case found.get("ActiveState") == "" || unanswered.MatchString(strings.ReplaceAll(found.get("state"), found.get("Id"), "")):
		return nil, schemas.Failf(schemas.CodeHost, "systemd did not report the unit's state; try again").WithDetail(output.Tail())
	}
	return found, nil
}

var (
	// unanswered is what systemctl is-enabled prints when it does not know, as opposed to knowing of no file.
	unanswered = regexp.MustCompile(`(?i)connect|timed out|denied`)
	// denied is what an ordinary user gets from polkit, or from a host that has no D-Bus.
	denied = regexp.MustCompile(`(?i)access denied|authentication required|connect to .*bus|PolicyKit`)
)

// failure is nil if systemctl succeeded.
func (s systemd) failure(ctx context.Context, output jobs.Output, doing string) error {
	if output.ExitCode != 0 && denied.Match(output.Stderr) {
		if login, err := s.host.Login(ctx); err == nil && login.UID != 0 {
			return schemas.Failf(schemas.CodePermission, "cannot %s: permission denied", doing).WithDetail(output.Tail())
		}
	}
	return output.Err(doing)
}

// change runs a script about $unit, in which ctl is a systemctl that never prompts.
func (s systemd) change(ctx context.Context, doing, unit, script string) error {
	const prelude = foldersScript + `ctl() { systemctl --no-ask-password "$@"; }; unit=%s` + "\n"
	output, err := s.host.Change(ctx, jobs.Script(prelude, unit)+script)
	if err != nil {
		return err
	}
	return s.failure(ctx, output, doing)
}

// relink is change for a script that enables or disables, and leaves the reload to the jobs that share one.
// It goes past the manager if it can: from version 254 on, that would call every unit stale until the reload.
func (s systemd) relink(ctx context.Context, doing, unit, script string) error {
	const direct = `if [ -w "$tf_admin" ] || [ $tf_scope = user ]; then export SYSTEMCTL_INSTALL_CLIENT_SIDE=1; fi` + "\n"
	if err := s.change(ctx, doing, unit, direct+script); err != nil {
		return err
	}
	return s.reread(ctx)
}

// reread goes as a query, so that the jobs which wait for a reload share one. It needs no lock, and is harmless if late.
func (s systemd) reread(ctx context.Context) error {
	output, err := s.host.Query(ctx, "systemctl --no-ask-password daemon-reload")
	if err != nil {
		return err
	}
	return s.failure(ctx, output, "reload systemd")
}

const (
	// disableScript puts back the link to a unit file kept elsewhere, which systemctl removes with the others.
	disableScript = `file=$tf_admin/$unit
target=$(readlink "$file")
ctl disable --no-reload -- "$unit" || exit
if [ -n "$target" ] && [ ! -L "$file" ]; then ln -s "$target" "$file" || exit; fi
if [ "$(ctl is-enabled -- "$unit")" = enabled-runtime ]; then ctl disable --no-reload --runtime -- "$unit" || exit; fi
`
	// unlinkScript disables a unit that is masked or has no file, which systemctl declines to do.
	// The links that lead to a file that has gone, such as aliases, go too.
	unlinkScript = `for dir in "$tf_admin" "$tf_runtime"; do
	rm -f "$dir"/*.wants/"$unit" "$dir"/*.requires/"$unit" "$dir"/*.upholds/"$unit" || exit
	for link in "$dir"/*; do
		[ -L "$link" ] && [ ! -e "$link" ] || continue
		case /$(readlink "$link") in */"$unit") rm -f "$link" || exit ;; esac
	done
done`
)

func (s systemd) setEnabled(ctx context.Context, service kinds.ServiceState, to kinds.Switch) error {
	switch {
	case to == kinds.SwitchOn && len(service.OldLinks) > 0:
		// An old systemd reads no [Install] from drop-ins, and so may want an old link back.
		const enable = `ctl enable --no-reload -- "$unit"`
		return s.relink(ctx, "enable it", service.Unit, enable+" && rm -f "+shellwords.Join(service.OldLinks...)+" && "+enable)
	case to == kinds.SwitchOn:
		return s.relink(ctx, "enable it", service.Unit, `ctl enable --no-reload -- "$unit"`)
	case to == kinds.SwitchRuntime:
		return s.relink(ctx, "enable it until reboot", service.Unit, disableScript+`ctl enable --no-reload --runtime -- "$unit"`)
	case service.UnitFileState == "" || service.Masked.IsOn():
		return s.relink(ctx, "disable it", service.Unit, unlinkScript)
	}
	return s.relink(ctx, "disable it", service.Unit, disableScript)
}

func (s systemd) setMasked(ctx context.Context, service kinds.ServiceState, to kinds.Switch) error {
	switch to {
	case kinds.SwitchOff:
		return s.change(ctx, "unmask it", service.Unit, `ctl unmask --no-reload --runtime -- "$unit" && ctl unmask -- "$unit"`)
	case kinds.SwitchRuntime:
		return s.change(ctx, "mask it until reboot", service.Unit, `ctl mask --no-reload --runtime -- "$unit" && ctl unmask -- "$unit"`)
	}
	err := s.change(ctx, "mask it", service.Unit, `ctl mask -- "$unit"`)
	if failure := schemas.AsFailure(err); err != nil && inTheWay.MatchString(failure.Detail) {
		return schemas.Failf(schemas.CodeUnsupported,
			"cannot be masked, since its unit file is in /etc/systemd/system, or a user's in ~/.config/systemd/user, where the mask would go; disable it, or remove that file")
	}
	return err
}

var inTheWay = regexp.MustCompile(`File .*exists`)
