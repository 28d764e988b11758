package file

import (
	"cmp"
	"context"
	"strconv"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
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
	script := jobs.Script("dd bs=%s skip=%s count=1 <%s", strconv.Itoa(kinds.PartSize), strconv.FormatInt(spec.Index, 10), string(spec.Path))
	output, err := job.Query(ctx, script)
	return kinds.FilePartState{Content: output.Stdout}, cmp.Or(err, output.ErrOnly().Err("read it"))
}
