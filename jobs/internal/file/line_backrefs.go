package file

import (
	"bytes"
	"context"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/rewrite"
)

// surveyBackrefs chooses among the lines that match as survey does. A line is the spec's own if it is its own expansion.
func surveyBackrefs(content text, spec kinds.Line) (state kinds.LineState, err error) {
	content = content[content.start():]
	match := spec.Match.Regexp()
	template, err := rewrite.ParseTemplate(string(spec.Line), match)
	if err != nil {
		return state, err
	}
	var settings, comments []candidate
	number := 0
	for at, line := range content.lines() {
		number++
		groups := match.FindSubmatchIndex(line)
		if groups == nil {
			continue
		}
		c := candidate{at, number, bytes.Equal(template.Expand(line, groups), line)}
		if c.own || !isComment(line) {
			settings = append(settings, c)
		} else {
			comments = append(comments, c)
		}
	}
	if spec.Matches == kinds.AllMatches && settings == nil {
		settings = comments // Each has a line of its own to become.
	}
	places, rivals := choose(settings, comments, spec.Matches)
	state.Rivals, state.Rewrite = rivals, rewrite.Edit{Text: content}
	written := 0
	for _, place := range places {
		if place.own {
			continue
		}
		state.Other = content[place.start:place.end]
		expanded := content.ended(template.Expand(state.Other, match.FindSubmatchIndex(state.Other)), place.next)
		if written += len(expanded); written > schemas.MaxEditedFile {
			return state, tooLargeToEdit(int64(written))
		}
		state.Rewrite.Add(rewrite.Splice{Start: place.start, End: place.end, Text: expanded})
	}
	return state, nil
}

func convergeBackrefs(ctx context.Context, job jobs.Job, spec kinds.Line, found kinds.LineState) error {
	if !found.FileExists {
		return errNothingToRewrite
	}
	how := editing{path: string(spec.Path), validate: string(spec.ValidateWith)}
	return how.apply(ctx, job, func(content text) (text, error) { return expandOnce(content, spec) })
}

// expandOnce refuses a result that the spec would change again.
func expandOnce(content text, spec kinds.Line) (text, error) {
	state, err := surveyBackrefs(content, spec)
	if err != nil {
		return nil, err
	}
	edited := content.with(state.Rewrite)
	if spec.Matches == "" {
		spec.Matches = kinds.AllMatches // Lines that have become rivals are not settled either.
	}
	if state, err = surveyBackrefs(edited, spec); err == nil && state.Rewrite.Splices != nil {
		err = errUnsettled(state.Rewrite, `make match miss the new line or yield it again, and for several lines set matches = "all"`)
	}
	return edited, err
}
