package file

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Block runs a kinds.Block.
var Block = jobs.Convergent(observeBlock, convergeBlock)

func observeBlock(ctx context.Context, job jobs.Job, spec kinds.Block) (kinds.BlockState, error) {
	entry, owned, err := observeText(ctx, job, string(spec.Path), spec.Ensure)
	if err == nil {
		spec.TakeOver, err = mayTakeOver(ctx, job, entry.Content, spec)
	}
	state := surveyBlock(entry.Content, spec)
	state.FileExists, state.Owned = entry.Type == schemas.Regular, owned
	return state, err
}

func convergeBlock(ctx context.Context, job jobs.Job, spec kinds.Block, _ kinds.BlockState) error {
	if spec.AsFound {
		return errAsFound
	}
	how := editing{path: string(spec.Path), create: spec.Create, removeEmpty: spec.RemoveEmpty, validate: string(spec.ValidateWith)}
	return how.apply(ctx, job, func(content text) (_ text, err error) {
		// A block that is to be absent may be there with its own markers and with others.
		for again := true; again && err == nil; {
			if spec.TakeOver, err = mayTakeOver(ctx, job, content, spec); err != nil {
				break
			}
			again = spec.Ensure == schemas.Absent && !content.findBlock(spec).isEmpty()
			content, err = editBlock(content, spec)
		}
		return content, err
	})
}

var errAsFound = schemas.Failf(schemas.CodeInvalid, "a spec with as_found can only be observed")

// mayTakeOver reports whether a block with other markers than the spec's can be its own.
// It cannot if another resource has it, and an undo takes out only what was added.
func mayTakeOver(ctx context.Context, job jobs.Job, content text, spec kinds.Block) (bool, error) {
	if job.Undoing && !spec.TakeOver {
		return false, nil
	}
	spec.TakeOver = true
	found := content.findBlock(spec)
	if found.isEmpty() || found.template == spec.Marker {
		return true, nil
	}
	spec.Marker = found.template
	thing := spec.Thing() // One that has it by the same name is this resource, though a replay or a successor cannot tell.
	if found.relabel && found.template != "" {
		thing = spec.Between(found.template)
	}
	taken, err := job.Managed.Declared(ctx, thing)
	return !taken, err
}

func surveyBlock(content text, spec kinds.Block) kinds.BlockState {
	found := content.findBlock(spec)
	state := kinds.BlockState{
		Exists: found.marks != nil, Damage: found.damage,
		Unterminated: len(content) > content.start() && !bytes.ContainsAny(content[len(content)-1:], "\r\n"),
	}
	if found.marks == nil {
		return state
	}
	if state.Marker, state.Relabel = found.template, found.relabel; found.template == "" && !found.relabel {
		state.Comments = []string{found.marks[0].Comment, found.marks[1].Comment}
	}
	body := content.body(found)
	state.SHA256 = schemas.Digest([]byte(body))
	if spec.Report && len(body) <= schemas.MaxInlineContent && (spec.AsFound || body != spec.Body()) {
		state.Content = []byte(body)
	}
	return state
}

func editBlock(content text, spec kinds.Block) (text, error) {
	found := content.findBlock(spec)
	own := found.marks
	begin, end := spec.MarkerLines()
	if own != nil && found.template != "" && !found.relabel {
		if spec.Ensure != schemas.Absent && spec.Holds(found.template) {
			return nil, schemas.Failf(schemas.CodeInvalid, "content holds a marker of the block that it takes over; leave that out")
		}
		begin, end = string(content[own[0].start:own[0].end]), string(content[own[1].start:own[1].end])
	}
	lines := func(ending string) string { return strings.ReplaceAll(begin+"\n"+spec.Body()+end, "\n", ending) }
	switch {
	case found.damage != "":
		return nil, schemas.Failf(schemas.CodeHost, "%s; the file is unchanged, so repair or delete the markers by hand", found.damage)
	case own == nil && spec.Ensure == schemas.Absent:
		return content, nil
	case own == nil:
		offset := content.place(spec.After.Regexp(), spec.Before.Regexp())
		return content.insert(offset, lines(content.endingNear(offset))), nil
	case spec.Ensure != schemas.Absent:
		return slices.Concat(content[:own[0].start], text(lines(content.endingNear(own[0].next))), content[own[1].end:]), nil
	}
	before, after := content[:own[0].start], content[own[1].next:]
	if spec.Unterminate && len(after) == 0 {
		before = bytes.TrimSuffix(before, []byte(content.endingNear(len(before))))
	}
	return slices.Concat(before, after), nil
}
