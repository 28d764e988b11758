package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"strconv"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote/sftp"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

var errChanged error = schemas.Failf(schemas.CodeConflict,
	"something else changed the file while this job worked on it, so it was not overwritten; apply again")

// A stagedWrite is a write on its way through a stage.
type stagedWrite struct {
	jobs.Write
	// file is the path that was asked for, and target is where that leads.
	file, target  string
	stage, staged string
}

// writeResult is what else came of the round trip that swapped a file in.
type writeResult struct {
	// entry is nil unless the new file was seen.
	entry    *jobs.Entry
	unlocked bool
}

// WriteFile is jobs.Host's WriteFile.
func (v *View) WriteFile(ctx context.Context, file string, write jobs.Write) error {
	d := newStagedWrite(cleanPath(file), write, v.stageOf)
	if !v.holds(d.stage) {
		if err := v.requireLock(ctx, d); err != nil {
			return err
		}
		defer v.Release(d.target)
		if err := v.confirm(); err != nil {
			return err
		}
	}
	v.Invalidate()
	place := v.writeSmall
	if d.Size > small || d.Fill != nil {
		place, d.Last = v.writeLarge, false // No cached entry holds it, so the next inspection needs the lock.
	}
	result, err := place(ctx, d)
	if err != nil {
		return err
	}
	if result.entry != nil {
		v.swapCached(&cachedEntry{d.file, *result.entry})
	}
	if result.unlocked {
		v.untrack(d.stage)
	}
	return nil
}

func newStagedWrite(file string, write jobs.Write, stageOf func(string) string) stagedWrite {
	d := stagedWrite{Write: write, file: file, target: cleanPath(cmp.Or(write.Over.Path, file))}
	d.stage = stageOf(d.target)
	// Programs that search a tree for *.conf must not find it, but a validator may go by the name.
	d.staged = d.stage + "/new"
	if d.Check != nil {
		d.staged = d.stage + "/" + path.Base(d.target)
	}
	if old := d.Over; old.Type != schemas.Missing {
		d.Mode, d.UID, d.GID = cmp.Or(d.Mode, &old.Mode), cmp.Or(d.UID, &old.UID), cmp.Or(d.GID, &old.GID)
	}
	return d
}

func (d stagedWrite) permissions() sftp.Permissions {
	return sftpPermissions(jobs.Permissions{Mode: d.Mode, UID: d.UID, GID: d.GID})
}

// requireLock takes the lock of a write whose job does not have it.
func (v *View) requireLock(ctx context.Context, d stagedWrite) error {
	err := v.retryWhileBusy(ctx, func() error { return v.try(ctx, d.file, d.target) })
	if _, moved := errors.AsType[movedError](err); moved {
		return errChanged
	}
	return err
}

func (v *View) writeSmall(ctx context.Context, d stagedWrite) (*writeResult, error) {
	content, err := io.ReadAll(&exactReader{d.Content, d.Size})
	if err != nil {
		return nil, err
	}
	var result *writeResult
	switch {
	case d.Check != nil || d.file != d.target:
	case d.Over.Type == schemas.Missing:
		result, err = v.server.create(ctx, d, content)
	case d.Over.Size <= small && v.isCrowded():
		result, err = v.replace(ctx, d, content)
	}
	if result != nil || err != nil {
		return result, err
	}
	return v.finish(ctx, d, "content() { "+shell.Printf(content)+"; }; tf_begin && tf_fill && tf_seal")
}

func (v *View) writeLarge(ctx context.Context, d stagedWrite) (*writeResult, error) {
	if _, err := v.step(ctx, d, "tf_begin"); err != nil {
		return nil, err
	}
	if err := v.fill(ctx, d); err != nil {
		return nil, err
	}
	return v.finish(ctx, d, "tf_seal")
}

func (v *View) fill(ctx context.Context, d stagedWrite) error {
	if d.Fill != nil {
		return d.Fill(ctx, d.staged)
	}
	script := jobs.Script("cat >%s || { [ -d %s ] || exit %s; exit 1; }", d.staged, d.stage, strconv.Itoa(exitLost))
	output, err := v.shell.Feed(ctx, script, &exactReader{d.Content, d.Size}, v.uploadGuard(jobs.Script("ls -ln %s", d.staged)))
	return cmp.Or(err, writeError(output))
}

// finish completes the staged file with a script, has it checked, and swaps it in.
func (v *View) finish(ctx context.Context, d stagedWrite, complete string) (*writeResult, error) {
	if d.Check != nil {
		if _, err := v.step(ctx, d, complete); err != nil {
			return nil, err
		}
		if err := d.Check(ctx, d.staged); err != nil {
			return nil, err
		}
		complete = ":"
	}
	if d.Fill != nil { // Its content is not read in passing, and SFTP can tell the rest without a program.
		_, err := v.step(ctx, d, complete+" && "+swapScript(d.Over))
		return &writeResult{}, err
	}
	after := []string{inspectScript(d.file, v.inPassing)}
	if d.Last {
		after = append(after, unlockScript(d.stage))
	}
	outputs, err := v.step(ctx, d, complete+" && "+swapScript(d.Over), after...)
	if err != nil {
		return nil, err
	}
	result := &writeResult{unlocked: d.Last && outputs[1].ExitCode == 0}
	if entry, err := parseInspection(d.file, outputs[0]); err == nil {
		result.entry = &entry
	}
	return result, nil
}

func swapScript(old jobs.Entry) string {
	if old.Type == schemas.Missing {
		return "tf_swap '' ''"
	}
	if old.Size > schemas.MaxEditedFile {
		old.SHA256 = "" // Not worth reading again.
	}
	numbers := fmt.Sprint(uint32(old.Mode), old.UID, old.GID, old.Size, uint32(old.ModTime.Unix()))
	return jobs.Script("tf_swap %s %s", numbers, old.SHA256)
}

// step runs a script of Library's steps for d, and returns the output of the scripts after it.
func (v *View) step(ctx context.Context, d stagedWrite, script string, after ...string) ([]jobs.Output, error) {
	owner, mode := jobs.Owner(d.UID, d.GID), ""
	if d.Mode != nil {
		mode = d.Mode.String()
	}
	script = jobs.Script("stage=%s staged=%s target=%s owner=%s mode=%s old_mode=%s cloned=\n",
		d.stage, d.staged, d.target, owner, mode, d.Over.Mode.String()) + script + " || tf_fail"
	outputs, err := v.shell.Exchange(ctx, append([]string{script}, after...)...)
	if err != nil {
		return nil, err
	}
	return outputs[1:], writeError(outputs[0])
}

func writeError(output jobs.Output) error {
	switch output.ExitCode {
	case exitLost:
		return shell.ErrLockLost
	case exitChanged:
		return errChanged
	}
	return output.Err("write it")
}

// exactReader fails unless its source yields the promised number of bytes.
type exactReader struct {
	source io.Reader
	left   int64
}

func (r *exactReader) Read(buffer []byte) (int, error) {
	n, err := r.source.Read(buffer)
	if r.left -= int64(n); r.left < 0 || r.left > 0 && err == io.EOF {
		return 0, schemas.Failf(schemas.CodeInvalid, "the content does not have the planned size, so the file is unchanged; plan again")
	}
	return n, err
}
