package file

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// Line runs a kinds.Line.
var Line = jobs.Convergent(observeLine, convergeLine)

func observeLine(ctx context.Context, job jobs.Job, spec kinds.Line) (kinds.LineState, error) {
	entry, owned, err := observeText(ctx, job, string(spec.Path), spec.Ensure)
	if spec.Backrefs && err == nil {
		state, err := surveyBackrefs(entry.Content, spec)
		state.FileExists, state.Owned = entry.Type == schemas.Regular, owned
		return state, err
	}
	found := withLineText(entry.Content, spec)
	state, _ := survey(entry.Content, found)
	state.FileExists, state.Owned = entry.Type == schemas.Regular, owned
	if (spec.Report || spec.SHA256 != "") && state.Copies > 0 {
		state.Line = string(found.Line)
	}
	return state, err
}

func convergeLine(ctx context.Context, job jobs.Job, spec kinds.Line, found kinds.LineState) error {
	if found.Rivals != nil {
		return explainRivals(ctx, job, string(spec.Path), found.Rivals)
	}
	if spec.Backrefs {
		return convergeBackrefs(ctx, job, spec, found)
	}
	how := editing{path: string(spec.Path), create: spec.Create, removeEmpty: spec.RemoveEmpty, validate: string(spec.ValidateWith)}
	return how.apply(ctx, job, func(content text) (text, error) { return edit(content, withLineText(content, spec)), nil })
}

// explainRivals quotes the lines only of a file that everyone may read.
func explainRivals(ctx context.Context, job jobs.Job, path string, rivals []int) error {
	failure := schemas.Failf(schemas.CodeHost, `several lines match (%s), and programs differ in which they obey, so the file is unchanged; `+
		`narrow match, or set matches to "first", "last" or "all"`, strings.Join(lists.Map(rivals, strconv.Itoa), ", "))
	entry, err := readText(ctx, job, path)
	if err != nil || !isPublic(ctx, job, entry) {
		return failure
	}
	var listing strings.Builder
	number := 0
	for _, line := range text(entry.Content).lines() {
		number++
		if slices.Contains(rivals, number) {
			fmt.Fprintf(&listing, "%d: %.200s\n", number, line)
		}
	}
	return failure.WithDetail(jobs.Output{Stdout: []byte(listing.String())}.Tail())
}

// withLineText gives a spec the line that its digest stands for, if the file has that.
func withLineText(content text, spec kinds.Line) kinds.Line {
	if spec.SHA256 == "" {
		return spec
	}
	for _, line := range content.lines() {
		if schemas.Digest(line) == spec.SHA256 {
			spec.Line = kinds.LineText(line)
			break
		}
	}
	return spec
}

// candidate is a line that is a spec's own, or that its pattern matches.
type candidate struct {
	span
	number int
	own    bool
}

// survey also locates the lines to replace.
func survey(content text, spec kinds.Line) (state kinds.LineState, replace []span) {
	spec = spec.Effective()
	match, number := spec.Match.Regexp(), 0
	var settings, comments []candidate
	for at, line := range content.lines() {
		number++
		own := spec.Line != "" && string(line) == string(spec.Line)
		switch {
		case own:
			state.Copies++
		case match == nil || !match.Match(line):
			continue
		default:
			state.Matches++
			if len(state.Matched) < kinds.MaxMatched {
				state.Matched = append(state.Matched, kinds.LineThing(spec.Path, line))
			}
		}
		switch {
		case spec.Ensure == schemas.Absent && own:
		case spec.Ensure == schemas.Absent:
			state.Other = line
		case own || !isComment(line):
			settings = append(settings, candidate{at, number, own})
		default:
			comments = append(comments, candidate{at, number, own})
		}
	}
	if spec.Ensure == schemas.Absent {
		return state, nil
	}
	places, rivals := choose(settings, comments, spec.Matches)
	for _, place := range places {
		line := content[place.start:place.end]
		state.Places = append(state.Places, line)
		if !place.own {
			state.Other = line
			replace = append(replace, place.span)
		}
	}
	state.Rivals = rivals
	if places == nil && rivals == nil {
		state.Places = [][]byte{nil}
	}
	return state, replace
}

// choose returns the places that are to hold the line, those that do already among them.
// If that would be a guess, it returns the numbers of some of the lines in question.
func choose(settings, comments []candidate, matches kinds.Matches) (places []candidate, rivals []int) {
	const listed = 20
	pool := settings
	if len(pool) == 0 {
		pool = comments // Such as a default that the file shows commented out.
	}
	differs := slices.ContainsFunc(settings, func(c candidate) bool { return !c.own })
	if matches == "" && len(settings) > 1 && differs {
		for _, rival := range settings[:min(listed, len(settings))] {
			rivals = append(rivals, rival.number)
		}
		return nil, rivals
	}
	for n, c := range pool {
		chosen := n == len(pool)-1
		if matches == kinds.FirstMatch {
			chosen = n == 0
		}
		if chosen || c.own || matches == kinds.AllMatches && len(settings) > 0 {
			places = append(places, c)
		}
	}
	return places, nil
}

// commentStarts has a space after the dashes, since a file of options may have lines such as --verbose.
var commentStarts = []string{"#", ";", "//", "-- ", "<!--"}

func isComment(line []byte) bool {
	line = bytes.TrimLeft(line, " \t")
	return slices.ContainsFunc(commentStarts, func(start string) bool { return bytes.HasPrefix(line, []byte(start)) })
}

func edit(content text, spec kinds.Line) text {
	state, replace := survey(content, spec)
	switch {
	case len(spec.Drift(state)) == 0 || state.Rivals != nil:
		return content
	case spec.Ensure == schemas.Absent:
		return withoutLine(content, spec.Effective(), state.Copies)
	case replace == nil:
		return content.insert(content.place(spec.After.Regexp(), spec.Before.Regexp()), string(spec.Line))
	}
	return content.rewrite(func(at span, line []byte) []byte {
		if len(replace) == 0 || at != replace[0] {
			return line
		}
		replace = replace[1:]
		return []byte(spec.Line)
	})
}

func withoutLine(content text, spec kinds.Line, copies int) text {
	match, originals := spec.Match.Regexp(), spec.Originals(slices.Repeat([][]byte{[]byte(spec.Line)}, copies))
	return content.rewrite(func(_ span, line []byte) []byte {
		switch {
		case spec.Line != "" && string(line) == string(spec.Line):
			line, originals = originals[0], originals[1:]
		case match != nil && match.Match(line):
			return nil
		}
		return line
	})
}
