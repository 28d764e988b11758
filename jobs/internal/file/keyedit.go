package file

import (
	"bytes"
	"context"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// keyEdit is a change to a file of keys. It is a function, since the file is read once more under its lock.
type keyEdit struct {
	apply func([]byte) []byte
	// secure is as for keyFile.write.
	secure, removeEmpty bool
}

func (e keyEdit) after(earlier keyEdit) keyEdit {
	return keyEdit{secure: e.secure || earlier.secure, apply: func(content []byte) []byte { return e.apply(earlier.apply(content)) }}
}

// draftKeys is a user's only file of keys as a batch has left it, and the edit that leads there.
type draftKeys struct {
	file *keyFile
	edit keyEdit
}

// copyFor lets another job work on the file.
func (f *keyFile) copyFor(host jobs.Host) *keyFile {
	file := *f
	file.keyHolder = new(*f.keyHolder)
	file.host = host
	return &file
}

// save joins the job's batch if nothing but the content of one file is to change.
func (f *keyFiles) save(ctx context.Context, job jobs.Job, file *keyFile, edit keyEdit) error {
	if len(f.others) > 0 || f.UID < 0 || file.file() == nil || file.isInsecure() || edit.removeEmpty {
		return file.rewrite(ctx, edit)
	}
	draft := draftKeys{file.copyFor(job), edit}
	draft.file.content = edit.apply(file.content)
	if earlier, drafted := jobs.Drafted[draftKeys](job); drafted {
		draft.edit = edit.after(earlier.edit)
	}
	return job.Save(ctx, jobs.Draft{Value: draft, Write: func(ctx context.Context, host jobs.Host) error {
		return file.copyFor(host).rewrite(ctx, draft.edit)
	}})
}

// rewrite edits the file under its lock.
func (f *keyFile) rewrite(ctx context.Context, edit keyEdit) error {
	defer f.host.Unlock()
	if err := f.lock(ctx); err != nil {
		return err
	}
	switch edited := edit.apply(f.content); {
	case len(edited) == 0 && edit.removeEmpty:
		return f.remove(ctx)
	case len(edited) > schemas.MaxEditedFile:
		return tooLargeToEdit(int64(len(edited)))
	case bytes.Equal(edited, f.content) && (!edit.secure || f.accepts(f.file(), readable)):
		return nil
	default:
		return f.write(ctx, edited, edit.secure)
	}
}
