package files

import (
	"cmp"
	"context"
	"path"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote/sftp"
)

// These are jobs.Nodes. SFTP serves a job that has the lock of the very path, and every request then names
// the job's stage. So once the lock is lost, it fails.

// ownStage is empty unless the job has the lock of file.
func (v *View) ownStage(file string) string {
	if stage := v.stageOf(file); v.holds(stage) {
		return stage
	}
	return ""
}

// through names file by way of its stage.
func through(stage, file string) string { return stage + "/../../" + path.Base(file) }

// change tries SFTP, which leaves the script to do what it could not, and to say why.
func (v *View) change(ctx context.Context, file string, try func(stage string) (done bool, err error), script string) (jobs.Output, error) {
	v.Invalidate()
	if stage := v.ownStage(cleanPath(file)); stage != "" {
		if done, err := try(stage); done || err != nil {
			return jobs.Output{}, err
		}
	}
	return v.shell.Do(ctx, script, v.Guard())
}

// all sends one batch, and reports whether each of the requests that add returns has succeeded.
func (s *server) all(ctx context.Context, add func(*sftp.Batch) []*sftp.Reply) (bool, error) {
	var batch sftp.Batch
	replies := add(&batch)
	if len(replies) == 0 {
		return true, nil
	}
	sent, err := s.send(ctx, &batch)
	return sent && sftp.AllOK(replies), err
}

func (v *View) Remove(ctx context.Context, file string) (jobs.Output, error) {
	return v.change(ctx, file, func(stage string) (bool, error) {
		return v.server.all(ctx, func(batch *sftp.Batch) []*sftp.Reply {
			return []*sftp.Reply{displace(batch, stage, file), batch.Remove(stage + displacedName)}
		})
	}, jobs.Script("rm -f %s", file))
}

// displace moves file into the stage. It goes over an empty file there, which no directory can.
func displace(batch *sftp.Batch, stage, file string) *sftp.Reply {
	batch.CreateEmpty(stage + displacedName)
	return batch.Replace(file, stage+displacedName)
}

func (v *View) RemoveDir(ctx context.Context, dir string) (jobs.Output, error) {
	return v.change(ctx, dir, func(stage string) (bool, error) {
		return v.server.all(ctx, func(batch *sftp.Batch) []*sftp.Reply { return []*sftp.Reply{batch.Rmdir(through(stage, dir))} })
	}, jobs.Script("rmdir %s", dir))
}

func (v *View) MakeDir(ctx context.Context, dir string, wanted jobs.Permissions) (jobs.Output, error) {
	mkdir := "mkdir"
	if wanted.Mode != nil {
		mkdir = "mkdir -m 700" // Private until it has its owner.
	}
	// -p: a sibling that creates its parents may have made this one meanwhile.
	script := jobs.Script("ls -d %s >/dev/null && ", path.Dir(dir)) + mkdir + jobs.Script(" -p %s", dir) +
		" && { " + planPermissions(wanted, nil).script(dir) + jobs.Script(" || { rmdir %s 2>/dev/null; false; }; }", dir)
	return v.change(ctx, dir, func(stage string) (bool, error) {
		staged := stage + "/" + path.Base(dir) // A security policy may go by the name.
		made, err := v.server.all(ctx, func(batch *sftp.Batch) []*sftp.Reply {
			return append([]*sftp.Reply{batch.Mkdir(staged, 0o777)}, batch.SetPermissions(staged, sftpPermissions(wanted))...)
		})
		if !made {
			return false, err
		}
		return v.server.all(ctx, func(batch *sftp.Batch) []*sftp.Reply { return []*sftp.Reply{batch.Rename(staged, dir)} })
	}, script)
}

func (v *View) SetPermissions(ctx context.Context, file string, wanted jobs.Permissions, old schemas.Mode) (jobs.Output, error) {
	steps := planPermissions(wanted, &old)
	return v.change(ctx, file, func(stage string) (done bool, err error) {
		// Each step has a round trip of its own, since none may follow one that failed.
		for _, step := range steps {
			done, err = v.server.all(ctx, func(batch *sftp.Batch) []*sftp.Reply {
				return batch.SetPermissions(through(stage, file), sftpPermissions(step))
			})
			if !done {
				break
			}
		}
		return done, err
	}, steps.script(file))
}

func sftpPermissions(p jobs.Permissions) sftp.Permissions {
	return sftp.Permissions{Mode: (*uint32)(p.Mode), UID: p.UID, GID: p.GID}
}

// permissionSteps each set either a mode or an owner.
type permissionSteps []jobs.Permissions

// planPermissions is for a file that has the mode old, unless it is new.
func planPermissions(wanted jobs.Permissions, old *schemas.Mode) (steps permissionSteps) {
	if wanted.UID != nil || wanted.GID != nil {
		if old != nil && wanted.Mode != nil && *old&*wanted.Mode != *old {
			// The new owner must not get, even briefly, a right that is being taken away.
			steps = append(steps, jobs.Permissions{Mode: new(*old & *wanted.Mode)})
		}
		steps = append(steps, jobs.Permissions{UID: wanted.UID, GID: wanted.GID})
	}
	// chown clears the setuid and setgid bits, so they are put back even when the mode is not managed.
	if wanted.Mode != nil || old != nil && *old&0o6000 != 0 {
		steps = append(steps, jobs.Permissions{Mode: cmp.Or(wanted.Mode, old)})
	}
	return steps
}

func (steps permissionSteps) script(file string) string {
	commands := []string{":"}
	for _, step := range steps {
		if step.Mode == nil {
			commands = append(commands, jobs.Script("chown %s %s", jobs.Owner(step.UID, step.GID), file))
		} else { // The fifth digit makes GNU chmod clear a directory's setgid bit too.
			commands = append(commands, jobs.Script("chmod %s %s", "0"+step.Mode.String(), file))
		}
	}
	return strings.Join(commands, " && ")
}
