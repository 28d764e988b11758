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

func (e editing) apply(ctx context.Context, host jobs.Host, change func(text) (text, error)) error {
	entry, err := readText(ctx, host, e.path)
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
	case len(edited) == 0 && e.removeEmpty:
		return jobs.Remove(ctx, host, "it", entry.Path)
	case len(edited) > schemas.MaxEditedFile:
		return tooLargeToEdit(int64(len(edited)))
	}
	write := jobs.Write{Over: entry, Content: bytes.NewReader(edited), Size: int64(len(edited)), Check: validator(host, e.validate), Last: true}
	if entry.Type == schemas.Missing {
		write.Mode = modeByPlace(e.path)
	}
	return explainCreation(ctx, host, entry.Path, "create it first", host.WriteFile(ctx, e.path, write))
}

func observeText(ctx context.Context, host jobs.Host, path string) (jobs.Entry, schemas.Owned, error) {
	entry, err := readText(ctx, host, path)
	if err != nil {
		return entry, schemas.Owned{}, err
	}
	node, err := describe(ctx, host, entry, kinds.Ownership{}, kinds.ParentOptions{}, false)
	return entry, node.Owned, err
}

func readText(ctx context.Context, host jobs.Host, path string) (jobs.Entry, error) {
	entry, err := host.Inspect(ctx, path, jobs.Want{ContentUpTo: schemas.MaxEditedFile})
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
