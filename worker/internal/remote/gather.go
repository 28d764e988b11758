package remote

import (
	"bytes"
	"context"
	"slices"
	"strconv"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/shellwords"
)

// gathered is one run of a script about some things.
type gathered struct {
	things []string
	output jobs.Output
}

func (h *Host) Gather(ctx context.Context, script, thing string) (jobs.Output, error) {
	run := func(ctx context.Context, things []string) (gathered, error) {
		things = lists.Unique(things)
		output, err := h.Query(ctx, "set -- "+shellwords.Join(things...)+"\n"+script)
		return gathered{things, output}, err
	}
	all, err := h.gatherings.Do(ctx, script, thing, run)
	if err == nil && all.output.ExitCode != 0 && len(all.things) > 1 {
		all, err = run(ctx, []string{thing})
	}
	own := all.output
	own.Stdout = partOf(own.Stdout, slices.Index(all.things, thing)+1)
	return own, err
}

// partOf joins the pieces that have a number.
func partOf(printed []byte, number int) (part []byte) {
	for piece := range bytes.SplitSeq(printed, []byte("\036")) {
		if lines, is := bytes.CutPrefix(piece, []byte(strconv.Itoa(number)+"\n")); is {
			part = append(part, lines...)
		}
	}
	return part
}
