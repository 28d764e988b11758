package file

import (
	"bytes"
	"context"
	"fmt"
	"iter"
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
	state := surveyBlock(entry.Content, spec)
	state.FileExists, state.Owned = entry.Type == schemas.Regular, owned
	return state, err
}

func convergeBlock(ctx context.Context, job jobs.Job, spec kinds.Block, _ kinds.BlockState) error {
	if spec.AsFound {
		return errAsFound
	}
	how := editing{path: string(spec.Path), create: spec.Create, removeEmpty: spec.RemoveEmpty, validate: string(spec.ValidateWith)}
	return how.apply(ctx, job, func(content text) (text, error) { return editBlock(content, spec) })
}

var errAsFound = schemas.Failf(schemas.CodeInvalid, "a spec with as_found can only be observed")

// mark is a marker in its file.
type mark struct {
	kinds.Marker
	span
}

func (t text) marks() iter.Seq[mark] {
	return func(yield func(mark) bool) {
		for at, line := range t.lines() {
			if !bytes.Contains(line, []byte(kinds.MarkerSign)) {
				continue
			}
			if marker, is := kinds.ParseMarker(string(line)); is && !yield(mark{marker, at}) {
				return
			}
		}
	}
}

func (t text) lineNumber(at mark) int { return bytes.Count(t[:at.start], []byte("\n")) + 1 }

// blockAround spans the block that offset is inside of, or else nothing at offset.
func (t text) blockAround(offset int) span {
	var last mark
	for next := range t.marks() {
		if next.start < offset {
			last = next
			continue
		}
		if next.End && !last.End && next.Name == last.Name {
			return span{last.start, next.end, next.next}
		}
		break
	}
	return span{offset, offset, offset}
}

// findBlock returns both markers of a block, or none. If they leave any doubt of where it ends, it says why.
func (t text) findBlock(name string) (own []mark, damage string) {
	var intruder *mark
	for next := range t.marks() {
		switch {
		case next.Name != name:
			if len(own) == 1 && intruder == nil {
				intruder = &next
			}
		case len(own) == 0 && next.End:
			return nil, fmt.Sprintf("line %d ends the block, but no line before it begins it", t.lineNumber(next))
		case len(own) == 2 || len(own) == 1 && !next.End:
			return nil, fmt.Sprintf("the block begins in line %d, and has one marker too many in line %d", t.lineNumber(own[0]), t.lineNumber(next))
		default:
			own = append(own, next)
		}
	}
	switch {
	case len(own) == 1:
		return nil, fmt.Sprintf("line %d begins the block, but no line ends it", t.lineNumber(own[0]))
	case intruder != nil:
		return nil, fmt.Sprintf("line %d, inside the block, is the marker of another", t.lineNumber(*intruder))
	}
	return own, ""
}

func surveyBlock(content text, spec kinds.Block) kinds.BlockState {
	own, damage := content.findBlock(string(spec.Name))
	state := kinds.BlockState{
		Exists: own != nil, Damage: damage,
		Unterminated: len(content) > content.start() && !bytes.ContainsAny(content[len(content)-1:], "\r\n"),
	}
	if own == nil {
		return state
	}
	body := strings.ReplaceAll(string(content[own[0].next:own[1].start]), "\r\n", "\n")
	state.Comments, state.SHA256 = []string{own[0].Comment, own[1].Comment}, schemas.Digest([]byte(body))
	if spec.Report && len(body) <= schemas.MaxInlineContent && (spec.AsFound || body != spec.Body()) {
		state.Content = []byte(body)
	}
	return state
}

func editBlock(content text, spec kinds.Block) (text, error) {
	own, damage := content.findBlock(string(spec.Name))
	begin, end := spec.Markers()
	lines := func(ending string) string {
		return strings.ReplaceAll(begin.String()+"\n"+spec.Body()+end.String(), "\n", ending)
	}
	switch {
	case damage != "":
		return nil, schemas.Failf(schemas.CodeHost, "%s; the file is unchanged, so repair or delete the markers by hand", damage)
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
