package file

import (
	"bytes"
	"context"
	"regexp"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// Line is the kind of schemas.Line.
var Line = jobs.Convergent(observeLine, convergeLine)

func observeLine(ctx context.Context, job jobs.Job, spec schemas.Line) (schemas.LineState, error) {
	entry, err := readText(ctx, job, spec.Path)
	state, _ := survey(entry.Content, spec)
	state.FileExists = entry.Type == schemas.Regular
	return state, err
}

func convergeLine(ctx context.Context, job jobs.Job, spec schemas.Line, _ schemas.LineState) error {
	entry, err := readText(ctx, job, spec.Path)
	if err != nil {
		return err
	}
	if entry.Type == schemas.Missing && !spec.Create {
		return schemas.Failf(schemas.CodeNotFound, "the file does not exist; create it first, or set create = true")
	}
	edited := edit(entry.Content, spec)
	switch {
	case len(edited) == 0 && spec.RemoveEmpty:
		return removeFile(ctx, job, entry.Path)
	case len(edited) > schemas.MaxEditedFile:
		return tooLargeToEdit(int64(len(edited)))
	}
	return explainCreation(ctx, job, entry.Path, "create it first", job.WriteFile(ctx, spec.Path, jobs.Write{
		Over: entry, Content: bytes.NewReader(edited), Size: int64(len(edited)), Check: validator(job, spec.ValidateWith), Last: true,
	}))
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

// pattern compiles an expression that the spec's validation has accepted. An empty one is nil.
func pattern(expression string) *regexp.Regexp {
	if expression == "" {
		return nil
	}
	return regexp.MustCompile(expression)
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
			state.Other, last = line, at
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
