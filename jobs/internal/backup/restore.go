package backup

import (
	"bytes"
	"context"
	"path"
	"slices"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Restore runs a kinds.Backup.
var Restore = jobs.Custom(func(ctx context.Context, job jobs.Job, action schemas.Action, spec kinds.Backup) (jobs.Report, error) {
	file, err := job.Inspect(ctx, string(spec.Path), jobs.Want{Digest: action == schemas.Converge})
	if err != nil {
		return jobs.Report{}, err
	}
	state, err := copiesOf(ctx, job, string(spec.Path), file.Path)
	report, chosen := jobs.Report{Before: state}, max(spec.Copy, 1)
	switch {
	case err != nil || action == schemas.Observe:
		return report, err
	case len(state.Copies) == 0:
		return report, schemas.Failf(schemas.CodeNotFound, "the host keeps no copy of it for this account")
	case chosen > len(state.Copies):
		return report, schemas.Failf(schemas.CodeNotFound, "there is no copy %d; the host keeps %d", chosen, len(state.Copies))
	}
	if job.Claim != nil {
		if err := job.Claim(report, true); err != nil {
			return report, err
		}
	}
	report.Changed, err = putBack(ctx, job, string(spec.Path), file, state.Copies[chosen-1])
	return report, err
})

// copiesOf goes by the path as it is written, and by where that leads.
func copiesOf(ctx context.Context, host jobs.Host, written, target string) (state kinds.BackupState, err error) {
	folder, err := jobs.Folder(ctx, host)
	if err != nil {
		return state, err
	}
	copies, err := list(ctx, host, dirIn(folder))
	for _, c := range slices.Backward(copies) {
		if (bytes.Equal(c.of, digestOf(written)) || bytes.Equal(c.of, digestOf(target))) && time.Since(c.Time) <= kinds.MaxBackupsAge {
			state.Copies = append(state.Copies, c.BackupCopy)
		}
	}
	return state, err
}

func putBack(ctx context.Context, job jobs.Job, at string, file jobs.Entry, c kinds.BackupCopy) (changed bool, err error) {
	// Copies go by where a path led. So one with the name of a link is of a file that the link has replaced.
	own, _ := parseName(path.Split(c.File))
	replacesLink := file.Linked && bytes.Equal(own.of, digestOf(at))
	if replacesLink {
		file = jobs.Entry{Path: at}
	}
	stored, err := job.Inspect(ctx, c.File, jobs.Want{Digest: true})
	switch {
	case err != nil:
		return false, err
	case stored.Type != schemas.Regular || stored.Linked || stored.Size < c.Size:
		return false, schemas.Failf(schemas.CodeHost, "the copy %s is incomplete; choose another", c.File)
	case file.Type != schemas.Missing && file.Type != schemas.Regular:
		return false, schemas.Failf(schemas.CodeHost, "is not a file any more; move it away")
	case file.SHA256 == stored.SHA256 && file.Mode == c.Mode && file.UID == c.UID && file.GID == c.GID:
		return false, nil
	}
	uses, err := job.Managed.Paths(ctx, file.Path, "")
	if err == nil && file.Size > 0 && file.SHA256 != stored.SHA256 && !slices.Contains(uses[file.Path].Wrote, schemas.Fingerprint(file.SHA256)) {
		err = job.Managed.Keep(ctx, file)
	}
	if err == nil && replacesLink {
		err = jobs.Remove(ctx, job, "the link", at)
	}
	if err != nil {
		return false, err
	}
	err = job.WriteFile(ctx, at, jobs.Write{Over: file, Mode: &c.Mode, UID: &c.UID, GID: &c.GID, Fill: func(ctx context.Context, staged string) error {
		return jobs.MustChange(ctx, job, "copy it", jobs.Script("cat <%s >%s", c.File, staged))
	}})
	return err == nil, err
}
