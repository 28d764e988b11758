package file

import (
	"bytes"
	"context"
	"regexp"
	"slices"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/rewrite"
)

// Replace runs a kinds.Replace.
var Replace = jobs.Convergent(observeReplace, convergeReplace)

var errNothingToRewrite = schemas.Failf(schemas.CodeNotFound, "the file does not exist; create it first, or correct the path")

func observeReplace(ctx context.Context, job jobs.Job, spec kinds.Replace) (kinds.ReplaceState, error) {
	entry, owned, err := observeText(ctx, job, string(spec.Path), schemas.Present)
	state := kinds.ReplaceState{FileExists: entry.Type == schemas.Regular, Owned: owned}
	if err != nil || !state.FileExists {
		return state, err
	}
	state.Rewrite, err = replacements(entry.Content, spec)
	state.Pending = len(state.Rewrite.Splices)
	return state, err
}

func convergeReplace(ctx context.Context, job jobs.Job, spec kinds.Replace, found kinds.ReplaceState) error {
	switch {
	case spec.Undoes != "" && found.Pending == 0:
		return nil
	case !found.FileExists:
		return errNothingToRewrite
	}
	how := editing{path: string(spec.Path), validate: string(spec.ValidateWith)}
	return how.apply(ctx, job, func(content text) (text, error) { return replaceOnce(content, spec) })
}

// replaceOnce refuses a result that the spec would change again.
func replaceOnce(content text, spec kinds.Replace) (text, error) {
	edit, err := replacements(content, spec)
	edited := content.with(edit)
	if err != nil || spec.Undoes != "" {
		return edited, err
	}
	if edit, err = replacements(edited, spec); err == nil && edit.Splices != nil {
		err = errUnsettled(edit, "make match miss what replace writes, or take that in too")
	}
	return edited, err
}

func errUnsettled(again rewrite.Edit, wayOut string) error {
	return schemas.Failf(schemas.CodeInvalid, "line %d of the result would be changed again by the next apply, so the file is unchanged; %s",
		text(again.Text).lineNumber(again.Splices[0].Start), wayOut)
}

// replacements is what a spec would change of a text, after its byte order mark.
func replacements(content text, spec kinds.Replace) (rewrite.Edit, error) {
	content = content[content.start():]
	if spec.Undoes != "" {
		return rewrite.Locate(content, spec.Restore), nil
	}
	match := spec.Match.Regexp()
	template, err := rewrite.ParseTemplate(string(spec.Replace), match)
	if err != nil {
		return rewrite.Edit{}, err
	}
	plain := rewrite.Edit{Text: bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))}
	from, to, found := section(plain.Text, spec.After.Regexp(), spec.Before.Regexp())
	if !found {
		return rewrite.Edit{Text: content}, nil
	}
	written := 0
	for _, groups := range match.FindAllSubmatchIndex(plain.Text[from:to], -1) {
		expanded := bytes.ReplaceAll(template.Expand(plain.Text[from:to], groups), []byte("\r\n"), []byte("\n"))
		if written += len(expanded); written > schemas.MaxEditedFile {
			return rewrite.Edit{}, tooLargeToEdit(int64(written))
		}
		plain.Add(rewrite.Splice{Start: from + groups[0], End: from + groups[1], Text: expanded})
	}
	if !plain.Changes() {
		plain.Splices = nil
	}
	return content.withEndings(plain.Splices), nil
}

// section is the part of a text between two patterns, of which either may be nil.
func section(plain []byte, after, before *regexp.Regexp) (from, to int, found bool) {
	if after != nil {
		at := after.FindIndex(plain)
		if at == nil {
			return 0, 0, false
		}
		from = at[1]
	}
	if before == nil {
		return from, len(plain), true
	}
	// The search starts at the top, where ^ means what it says.
	ends := slices.DeleteFunc(before.FindAllIndex(plain, -1), func(at []int) bool { return at[0] < from })
	switch {
	case len(ends) == 0:
		return 0, 0, false
	case after != nil:
		return from, ends[0][0], true
	}
	return from, ends[len(ends)-1][0], true
}

// withEndings moves splices from a copy of the text that has LF for each CRLF, and gives their lines the text's endings.
func (t text) withEndings(plain []rewrite.Splice) rewrite.Edit {
	edit := rewrite.Edit{Text: t}
	at, plainAt := 0, 0
	advance := func(to int) int {
		for ; plainAt < to; at, plainAt = at+1, plainAt+1 {
			if bytes.HasPrefix(t[at:], []byte("\r\n")) {
				at++
			}
		}
		return at
	}
	for _, s := range plain {
		s.Start = advance(s.Start)
		s.End = advance(s.End)
		s.Text = t.ended(s.Text, s.Start)
		edit.Splices = append(edit.Splices, s)
	}
	return edit
}

// ended gives lines the ending that is in use near an offset.
func (t text) ended(lines []byte, offset int) []byte {
	if !bytes.ContainsRune(lines, '\n') {
		return lines
	}
	return bytes.ReplaceAll(lines, []byte("\n"), []byte(t.endingNear(offset)))
}

// with makes an edit of what follows the byte order mark.
func (t text) with(edit rewrite.Edit) text { return slices.Concat(t[:t.start()], edit.Result()) }
