package file

import (
	"context"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// Line is the kind of schemas.Line.
var Line = jobs.Convergent(observeLine, convergeLine)

// maxMatched bounds the lines that match, and are compared with those in the record.
const maxMatched = 1000

func observeLine(ctx context.Context, job jobs.Job, spec schemas.Line) (schemas.LineState, error) {
	entry, err := readText(ctx, job, spec.Path)
	found := spelled(entry.Content, spec)
	state, _ := survey(entry.Content, found)
	state.FileExists = entry.Type == schemas.Regular
	if (spec.Report || spec.SHA256 != "") && state.Copies > 0 {
		state.Line = found.Line
	}
	return state, err
}

func convergeLine(ctx context.Context, job jobs.Job, spec schemas.Line, _ schemas.LineState) error {
	how := editing{path: spec.Path, create: spec.Create, removeEmpty: spec.RemoveEmpty, validate: spec.ValidateWith}
	return how.apply(ctx, job, func(content text) (text, error) { return edit(content, spelled(content, spec)), nil })
}

// spelled gives a spec the line that its digest stands for, if the file has that.
func spelled(content text, spec schemas.Line) schemas.Line {
	if spec.SHA256 == "" {
		return spec
	}
	for _, line := range content.lines() {
		if schemas.Digest(line) == spec.SHA256 {
			spec.Line = string(line)
			break
		}
	}
	return spec
}

// survey also locates the last line that is the spec's or matches. That is
// the one to replace, since the last setting wins in most formats.
func survey(content text, spec schemas.Line) (state schemas.LineState, last span) {
	match := pattern(spec.Match)
	for at, line := range content.lines() {
		switch {
		case spec.Line != "" && string(line) == spec.Line:
			state.Copies++
			state.Other, last = nil, at
		case match != nil && match.Match(line):
			state.Matches++
			if state.Other, last = line, at; len(state.Matched) < maxMatched {
				state.Matched = append(state.Matched, schemas.LineThing(spec.Path, line))
			}
		}
	}
	return state, last
}

func edit(content text, spec schemas.Line) text {
	state, last := survey(content, spec)
	switch {
	case len(spec.Drift(state)) == 0:
		return content
	case spec.Ensure == schemas.Absent:
		return withoutLine(content, spec, last)
	case state.Other != nil:
		return content.replace(last, []byte(spec.Line))
	}
	return content.insert(content.place(pattern(spec.After), pattern(spec.Before)), spec.Line)
}

func withoutLine(content text, spec schemas.Line, last span) text {
	if spec.Restore != nil {
		content = content.replace(last, spec.Restore)
	}
	match, copies := pattern(spec.Match), 0
	return content.remove(func(_ span, line []byte) bool {
		if spec.Line != "" && string(line) == spec.Line {
			copies++
			return copies > spec.Keep
		}
		return match != nil && match.Match(line)
	})
}
