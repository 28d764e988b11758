package service

import (
	"context"
	_ "embed"
	"regexp"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/shellwords"
)

// systemd is the initSystem of a host that was booted with it.
type systemd struct{ host jobs.Host }

//go:embed look.sh
var lookScript string

func (s systemd) look(ctx context.Context, spec kinds.Service) (kinds.ServiceState, error) {
	found, err := s.ask(ctx, jobs.Script("name=%s\n", spec.Unit())+lookScript)
	return found.serviceState(), err
}

// ask runs a script that prints the properties of a unit.
func (s systemd) ask(ctx context.Context, script string) (properties, error) {
	output, err := s.host.Query(ctx, script)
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
	case found.get("ActiveState") == "" || unanswered.MatchString(found.get("state")):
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
	const prelude = `ctl() { systemctl --no-ask-password "$@"; }; unit=%s` + "\n"
	output, err := s.host.Change(ctx, jobs.Script(prelude, unit)+script)
	if err != nil {
		return err
	}
	return s.failure(ctx, output, doing)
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
	disableScript = `file=/etc/systemd/system/$unit
target=$(readlink "$file")
ctl disable -- "$unit" || exit
if [ -n "$target" ] && [ ! -L "$file" ]; then ln -s "$target" "$file" && ctl daemon-reload || exit; fi
if [ "$(ctl is-enabled -- "$unit")" = enabled-runtime ]; then ctl disable --runtime -- "$unit" || exit; fi
`
	// unlinkScript disables a unit that is masked or has no file, which systemctl declines to do.
	// The links that lead to a file that has gone, such as aliases, go too.
	unlinkScript = `for dir in /etc/systemd/system /run/systemd/system; do
	rm -f "$dir"/*.wants/"$unit" "$dir"/*.requires/"$unit" "$dir"/*.upholds/"$unit" || exit
	for link in "$dir"/*; do
		[ -L "$link" ] && [ ! -e "$link" ] || continue
		case /$(readlink "$link") in */"$unit") rm -f "$link" || exit ;; esac
	done
done
ctl daemon-reload`
)

func (s systemd) setEnabled(ctx context.Context, service kinds.ServiceState, to kinds.Switch) error {
	switch {
	case to == kinds.SwitchOn && len(service.OldLinks) > 0:
		return s.change(ctx, "enable it", service.Unit, `ctl enable --no-reload -- "$unit" && rm -f `+shellwords.Join(service.OldLinks...)+" && ctl daemon-reload")
	case to == kinds.SwitchOn:
		return s.change(ctx, "enable it", service.Unit, `ctl enable -- "$unit"`)
	case to == kinds.SwitchRuntime:
		return s.change(ctx, "enable it until reboot", service.Unit, disableScript+`ctl enable --runtime -- "$unit"`)
	case service.UnitFileState == "" || service.Masked.IsOn():
		return s.change(ctx, "disable it", service.Unit, unlinkScript)
	}
	return s.change(ctx, "disable it", service.Unit, disableScript)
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
			"cannot be masked, since its unit file is in /etc/systemd/system, where the mask would go; disable it, or remove that file")
	}
	return err
}

var inTheWay = regexp.MustCompile(`File .*exists`)
