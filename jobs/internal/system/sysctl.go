// Package system manages a host as a whole: its kernel settings, its name and its reboots.
package system

import (
	"context"
	_ "embed"
	"path"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Sysctl runs a kinds.Sysctl.
var Sysctl = jobs.Convergent(observeSysctl, convergeSysctl)

//go:embed sysctl.sh
var sysctlScript string

// setting is all that a host holds about one kernel setting.
type setting struct {
	spec kinds.Sysctl
	// live is nil if the kernel has no such setting.
	live    *string
	systemd bool
	// private says that the kernel does not let everyone read it, as for a key.
	private bool
	// files are in the order in which a boot reads them.
	files []sysctlFile
}

func readSetting(ctx context.Context, host jobs.Host, spec kinds.Sysctl) (setting, error) {
	printed, err := jobs.Must(ctx, host.Query, "read the kernel's settings", jobs.Script("key=/proc/sys/%s\n", spec.Name.Path())+sysctlScript)
	if err != nil {
		return setting{}, err
	}
	parts := strings.Split(printed, "\x00")
	verdict, value, _ := strings.Cut(parts[0], "\n")
	verdict, systemd := strings.CutPrefix(verdict, "systemd ")
	found := setting{spec: spec, systemd: systemd, files: inBootOrder(parts[1:])}
	switch verdict {
	case "foreign":
		err = schemas.Failf(schemas.CodeUnsupported, "the host has no /proc/sys; kernel settings can be managed only on Linux")
	case "action":
		err = schemas.Failf(schemas.CodeUnsupported, "cannot be read, since it is an action and holds no value; write to it with system_cmd")
	case "value", "secret":
		found.live, found.private = new(kinds.SysctlValue(value).Clean()), verdict == "secret"
	}
	return found, err
}

func observeSysctl(ctx context.Context, job jobs.Job, spec kinds.Sysctl) (kinds.SysctlState, error) {
	found, err := readSetting(ctx, job, spec)
	state := kinds.SysctlState{Live: found.live}
	job.ExpectLabels(spec.Ensure, spec.File())
	for _, file := range found.files {
		state.Ours = state.Ours || file.name == spec.File() || enable(file.text, spec) != file.text
		value, sets := lastValue(file.text, spec)
		// systemd reads this file only through a link, but "sysctl --system" does so anyway: it can spoil a setting, not keep one.
		if !sets || found.systemd && file.name == kinds.SysctlConf && found.live != nil && value == spec.Wanted(*found.live) {
			continue
		}
		state.Boot, state.BootFile = value, file.name
	}
	return state, err
}

// convergeSysctl asks the kernel first, so that no boot gets a value that it refuses.
func convergeSysctl(ctx context.Context, job jobs.Job, spec kinds.Sysctl, _ kinds.SysctlState) error {
	if err := jobs.RequireRoot(ctx, job, "change a kernel setting"); err != nil {
		return err
	}
	found, err := readSetting(ctx, job, spec)
	switch {
	case err != nil:
		return err
	case spec.Ensure == schemas.Absent:
		return found.release(ctx, job)
	case found.live == nil:
		return schemas.Failf(schemas.CodeNotFound, "the kernel has no setting /proc/sys/%s; check the name, or first load the module "+
			"or make the interface that brings it. If a part of the name has a dot, separate the parts by slashes", spec.Name.Path())
	}
	wanted := spec.Wanted(*found.live)
	rivals, err := found.rivals(wanted)
	if err != nil {
		return err
	}
	if wanted != *found.live {
		err = found.setLive(ctx, job, wanted)
	}
	if err == nil {
		err = found.persist(ctx, job, wanted, rivals)
	}
	if err != nil && wanted != *found.live {
		_ = found.setLive(ctx, job, *found.live) // The kernel may have taken a part. If this fails too, the first failure says more.
	}
	return err
}

// rivals names the files that would override ours.
func (s setting) rivals(wanted string) (names []string, err error) {
	for _, file := range s.files {
		isLater := file.comesLast() || path.Base(file.name) > path.Base(s.spec.File())
		if value, sets := lastValue(file.text, s.spec); !sets || !isLater || value == wanted {
			continue
		}
		if !strings.HasPrefix(file.name, "/etc/") {
			return nil, schemas.Failf(schemas.CodeHost, "%s would override it at boot; hide that with an empty /etc/sysctl.d/%s", file.name, path.Base(file.name))
		}
		names = append(names, file.name)
	}
	return names, nil
}

func (s setting) setLive(ctx context.Context, host jobs.Host, value string) error {
	// When the shell's own printf fails, it does not say why.
	output, err := host.Change(ctx, jobs.Script(`key=/proc/sys/%s; printf '%%s\n' %s | cat >"$key" && cat "$key"`, s.spec.Name.Path(), value))
	said, now := string(output.Stderr), kinds.SysctlValue(output.Stdout).Clean()
	switch {
	case err != nil:
		return err
	case strings.Contains(said, "Read-only file system"):
		return schemas.Failf(schemas.CodeUnsupported, "/proc/sys is read-only, as in most containers; set it on the machine that runs this one")
	case strings.Contains(said, "Permission denied"):
		return schemas.Failf(schemas.CodeUnsupported, "the kernel lets nobody here change it; check the name")
	case output.ExitCode != 0:
		return schemas.Failf(schemas.CodeRejected, "the kernel refuses the value; see its documentation for those that it takes").WithDetail(output.Tail())
	case now != value:
		return schemas.Failf(schemas.CodeRejected, "the kernel reads the value back differently; write it whole, and as the kernel prints it").
			WithDetail("It became: " + now)
	}
	return nil
}

func (s setting) persist(ctx context.Context, host jobs.Host, value string, rivals []string) error {
	var mode schemas.Mode
	if s.private {
		mode = jobs.PrivateMode
	}
	if err := jobs.PutConfig(ctx, host, s.spec.File(), assignment(s.spec, value), mode); err != nil {
		return err
	}
	return editEach(ctx, host, rivals, func(text string) string { return disable(text, s.spec) })
}

func (s setting) release(ctx context.Context, host jobs.Host) error {
	var marked []string
	for _, file := range s.files {
		if enable(file.text, s.spec) != file.text {
			marked = append(marked, file.name)
		}
	}
	if err := editEach(ctx, host, marked, func(text string) string { return enable(text, s.spec) }); err != nil {
		return err
	}
	if err := jobs.PutConfig(ctx, host, s.spec.File(), "", 0); err != nil {
		return err
	}
	if s.spec.Restore == nil || s.live == nil || *s.live == string(*s.spec.Restore) {
		return nil
	}
	// Some settings can go only one way until the next boot.
	err := s.setLive(ctx, host, string(*s.spec.Restore))
	if schemas.HasCode(err, schemas.CodeRejected) || schemas.HasCode(err, schemas.CodeUnsupported) {
		return nil
	}
	return err
}

func editEach(ctx context.Context, host jobs.Host, names []string, edit func(text string) string) error {
	for _, name := range names {
		if err := jobs.EditConfig(ctx, host, name, edit, 0); err != nil {
			return err
		}
	}
	return nil
}
