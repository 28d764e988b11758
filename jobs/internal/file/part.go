package file

import (
	"cmp"
	"context"
	"fmt"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/shellwords"
)

// Part runs a kinds.FilePart.
var Part = jobs.ReadOnly(readPart)

func readPart(ctx context.Context, job jobs.Job, spec kinds.FilePart) (state kinds.FilePartState, err error) {
	entry, err := job.Inspect(ctx, string(spec.Path), jobs.Want{ContentUpTo: kinds.PartSize})
	switch {
	case err != nil:
		return state, err
	case entry.Type == schemas.Missing:
		return state, schemas.Failf(schemas.CodeNotFound, "the file does not exist")
	case entry.Type != schemas.Regular:
		return state, wrongType(entry.Type, schemas.Regular)
	case entry.Size > schemas.MaxSource:
		return state, schemas.Failf(schemas.CodeTooLarge, "%d bytes is past the limit of 16 GiB for a source", entry.Size)
	case entry.Content != nil && spec.Index == 0:
		return kinds.FilePartState{Content: entry.Content}, nil
	}
	content, err := readBlocks(ctx, job, entry, kinds.PartSize, spec.Index, 1)
	return kinds.FilePartState{Content: content}, err
}

// readBlocksScript asks for whole blocks where it can. Otherwise the dd of uutils drops the end of one, and succeeds.
const readBlocksScript = `whole=iflag=fullblock; dd $whole </dev/null 2>/dev/null || whole=
dd $whole bs=%d skip=%d count=%d <`

// readBlocks returns a part of a file, which must have kept its size.
func readBlocks(ctx context.Context, host jobs.Host, file jobs.Entry, size, first, count int64) ([]byte, error) {
	output, err := host.Query(ctx, fmt.Sprintf(readBlocksScript, size, first, count)+shellwords.Quote(file.Path))
	if err := cmp.Or(err, output.ErrOnly().Err("read it")); err != nil {
		return nil, err
	}
	if int64(len(output.Stdout)) != max(0, min(count*size, file.Size-first*size)) {
		return nil, errChangedWhileRead
	}
	return output.Stdout, nil
}

var errChangedWhileRead error = schemas.Failf(schemas.CodeConflict, "it changed while it was read; apply again")
