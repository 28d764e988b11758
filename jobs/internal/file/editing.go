package file

import (
	"bytes"
	"context"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// editing is what lines and blocks have in common: how their file is read and written back.
type editing struct {
	path, validate      string
	create, removeEmpty bool
}

// draftText is a file that a batch has edited, and over what it read.
type draftText struct{ edited, over jobs.Entry }

func (e editing) apply(ctx context.Context, job jobs.Job, change func(text) (text, error)) error {
	entry, err := readText(ctx, job, e.path)
	if err != nil {
		return err
	}
	if entry.Type == schemas.Missing && !e.create {
		return schemas.Failf(schemas.CodeNotFound, "the file does not exist; create it first, or set create = true")
	}
	edited, err := change(entry.Content)
	switch {
	case err != nil:
		return err
	case len(edited) > schemas.MaxEditedFile:
		return tooLargeToEdit(int64(len(edited)))
	}

	draft := draftText{edited: entry, over: entry}
	if earlier, drafted := jobs.Drafted[draftText](job); drafted {
		draft.over = earlier.over
	}
	draft.edited.Content, draft.edited.Size, draft.edited.SHA256 = edited, int64(len(edited)), ""
	return job.Save(ctx, jobs.Draft{
		Value: draft, Write: func(ctx context.Context, host jobs.Host) error { return e.write(ctx, host, draft.over, edited) },
		// A check is of this job's text. Only the host knows the mode and owner of a new file.
		Now: e.validate != "" || entry.Type == schemas.Missing || len(edited) == 0,
	})
}

func (e editing) write(ctx context.Context, host jobs.Host, over jobs.Entry, content []byte) error {
	if len(content) == 0 && e.removeEmpty {
		return jobs.Remove(ctx, host, "it", over.Path)
	}
	write := jobs.Write{Over: over, Content: bytes.NewReader(content), Size: int64(len(content)), Check: validator(host, e.validate), Last: true}
	if over.Type == schemas.Missing {
		write.Mode = modeByPlace(e.path)
	}
	return explainCreation(ctx, host, over.Path, "create it first", host.WriteFile(ctx, e.path, write))
}

func observeText(ctx context.Context, job jobs.Job, path string, ensure schemas.Ensure) (jobs.Entry, schemas.Owned, error) {
	entry, err := readText(ctx, job, path)
	if err != nil {
		return entry, schemas.Owned{}, err
	}
	if entry.Type == schemas.Regular {
		job.ExpectLabels(ensure, entry.Path)
	}
	node, err := describe(ctx, job, entry, kinds.Ownership{}, kinds.ParentOptions{}, false)
	return entry, node.Owned, err
}

func readText(ctx context.Context, job jobs.Job, path string) (jobs.Entry, error) {
	if draft, drafted := jobs.Drafted[draftText](job); drafted {
		return draft.edited, nil
	}
	entry, err := job.Inspect(ctx, path, jobs.Want{ContentUpTo: schemas.MaxEditedFile})
	switch {
	case err != nil || entry.Type == schemas.Missing:
		return entry, err
	case entry.Type != schemas.Regular:
		return entry, wrongType(entry.Type, schemas.Regular)
	case entry.Content == nil:
		return entry, tooLargeToEdit(entry.Size)
	case bytes.HasPrefix(entry.Content, []byte("\xff\xfe")) || bytes.HasPrefix(entry.Content, []byte("\xfe\xff")):
		return entry, schemas.Failf(schemas.CodeUnsupported, "the file is UTF-16, which adding a line would corrupt; save it as UTF-8")
	case bytes.ContainsRune(bytes.TrimSuffix(entry.Content, []byte("\r")), '\r') && !bytes.ContainsRune(entry.Content, '\n'):
		return entry, schemas.Failf(schemas.CodeUnsupported, "the file's lines end in CR alone, so it would count as one line; save it with LF or CRLF")
	}
	return entry, nil
}

func tooLargeToEdit(size int64) error {
	return schemas.Failf(schemas.CodeTooLarge, "%d bytes is past the limit of 64 MiB for a file edited by line; manage it whole with system_file", size)
}
