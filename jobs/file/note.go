package file

import (
	"bytes"
	"context"
	"path"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// Note is the kind of schemas.Note.
var Note = jobs.Convergent(observeNote, convergeNote)

const noteFolderScript = `if [ "$(id -u)" = 0 ]; then printf /var/lib/tfsystem; else printf %s "$HOME/.tfsystem-notes"; fi`

func observeNote(ctx context.Context, job jobs.Job, spec schemas.Note) (schemas.NoteState, error) {
	folder, err := jobs.Must(ctx, job.Lookup, "find the folder of notes", noteFolderScript)
	if err != nil {
		return schemas.NoteState{}, err
	}
	state := schemas.NoteState{Path: path.Join(folder, spec.Name)}
	entry, err := job.Inspect(ctx, state.Path, jobs.Want{ContentUpTo: schemas.MaxInlineContent})
	state.Text = entry.Content
	return state, err
}

func convergeNote(ctx context.Context, job jobs.Job, spec schemas.Note, found schemas.NoteState) error {
	folder := path.Dir(found.Path)
	if spec.Ensure == schemas.Absent {
		if err := removeFile(ctx, job, found.Path); err != nil {
			return err
		}
		return prune(ctx, job, found.Path, folder)
	}
	if _, err := jobs.Must(ctx, job.Change, "create the folder of notes", jobs.Script("mkdir -p -m 700 %s", folder)); err != nil {
		return err
	}
	entry, err := job.Inspect(ctx, found.Path, jobs.Want{})
	if err != nil {
		return err
	}
	return job.WriteFile(ctx, found.Path, jobs.Write{
		Over: entry, Content: bytes.NewReader(spec.Text), Size: int64(len(spec.Text)), Mode: new(schemas.Mode(0o600)),
	})
}
