package system

import (
	"bytes"
	"cmp"
	"context"
	"path"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Timezone runs a kinds.Timezone.
var Timezone = jobs.Convergent(observeTimezone, convergeTimezone)

// maxZone bounds the copy that an undo holds. Zones have a few KiB.
const maxZone = 64 << 10

func observeTimezone(ctx context.Context, job jobs.Job, _ kinds.Timezone) (state kinds.TimezoneState, err error) {
	// macOS keeps its zones elsewhere, and FreeBSD would bring back the old one at an upgrade.
	if kernel, err := jobs.Must(ctx, job.Lookup, "identify the system", "uname -s"); err != nil {
		return state, err
	} else if kernel != "Linux\n" {
		return state, schemas.Failf(schemas.CodeUnsupported, "the time zone can be managed only on Linux; use system_cmd on this host")
	}
	job.ExpectLabels(schemas.Present, kinds.LocaltimeFile)
	named, err := jobs.ReadConfig(ctx, job, kinds.TimezoneFile)
	if err != nil {
		return state, err
	}
	if named.Exists() {
		state.Files.Text = new(named.Text())
	}
	state.Files.Link, err = job.ReadLink(ctx, kinds.LocaltimeFile)
	if err != nil {
		return state, err
	}
	if state.Files.Link != "" {
		name := linkedZone(state.Files.Link)
		installed, err := hasZone(ctx, job, name)
		if installed {
			state.Name = string(name)
		}
		return state, err
	}
	file, err := job.Inspect(ctx, kinds.LocaltimeFile, jobs.Want{ContentUpTo: maxZone})
	if err != nil || file.Type == schemas.Missing {
		return state, err
	}
	if file.Content == nil {
		return state, schemas.Failf(schemas.CodeHost, "%s is neither a link nor a file of up to 64 KiB; move it away", kinds.LocaltimeFile)
	}
	state.Files.Copy, state.Files.Mode, state.Files.Owner = file.Content, &file.Mode, jobs.Owner(&file.UID, &file.GID)
	return state, nil
}

// linkedZone is empty unless the target has one of the two forms that timedatectl reads.
func linkedZone(target string) kinds.ZoneName {
	name, inside := strings.CutPrefix(strings.TrimPrefix(target, ".."), kinds.ZoneFolder)
	if !inside || kinds.ZoneName(name).Check() != nil {
		return ""
	}
	return kinds.ZoneName(name)
}

// hasZone looks into the file, since the folder holds tables too.
func hasZone(ctx context.Context, host jobs.Host, name kinds.ZoneName) (bool, error) {
	output, err := host.Query(ctx, jobs.Script("head -c 4 %s", kinds.ZoneFolder+string(name)))
	return string(output.Stdout) == "TZif", err
}

func convergeTimezone(ctx context.Context, job jobs.Job, spec kinds.Timezone, found kinds.TimezoneState) error {
	if err := jobs.RequireRoot(ctx, job, "change the time zone"); err != nil {
		return err
	}
	wanted := spec.Files
	if wanted == nil {
		if installed, err := hasZone(ctx, job, spec.Name); err != nil {
			return err
		} else if !installed {
			return schemas.Failf(schemas.CodeNotFound, "the host has no zone %q in %s; check the name, or install the package tzdata", spec.Name, kinds.ZoneFolder)
		}
		wanted = &kinds.ZoneFiles{Link: kinds.ZoneFolder + string(spec.Name), Text: new(string(spec.Name) + "\n")}
	}
	localtime, timezone := spec.Stale(found)
	if localtime {
		if err := putLocaltime(ctx, job, *wanted); err != nil {
			return err
		}
	}
	if timezone {
		// PutConfig would delete a file that is to be empty again.
		file, err := jobs.ReadConfig(ctx, job, kinds.TimezoneFile)
		if err != nil {
			return err
		}
		write := jobs.Write{Over: file.Entry, Content: strings.NewReader(*wanted.Text), Size: int64(len(*wanted.Text))}
		if err := job.WriteFile(ctx, kinds.TimezoneFile, write); err != nil {
			return jobs.About(kinds.TimezoneFile, err)
		}
	}
	// While the service behind timedatectl runs, it answers with the zone that it read at its start.
	_, err := job.Change(ctx, "[ ! -d /run/systemd/system ] || systemctl try-restart systemd-timedated.service")
	return err
}

func putLocaltime(ctx context.Context, host jobs.Host, wanted kinds.ZoneFiles) error {
	const at = kinds.LocaltimeFile
	script := jobs.Script("ln -s -- %s %s", wanted.Link, path.Base(at))
	if wanted.Mode != nil {
		script = jobs.Script("cat >%[1]s && chown -- %[2]s %[1]s && chmod %[3]s %[1]s && sync", path.Base(at), wanted.Owner, wanted.Mode.String())
	} else if wanted.Link == "" {
		return jobs.Remove(ctx, host, at, at)
	}
	dir, output, err := host.Stage(ctx, at, script, bytes.NewReader(wanted.Copy))
	if err := cmp.Or(err, output.Err("prepare the new "+at)); err != nil {
		return err
	}
	return jobs.MustChange(ctx, host, "replace "+at, jobs.SwapScript(dir, at))
}
