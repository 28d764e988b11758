package file

import (
	"context"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/ini"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// Ini runs a kinds.Ini.
var Ini = jobs.Convergent(observeIni, convergeIni)

func observeIni(ctx context.Context, job jobs.Job, spec kinds.Ini) (kinds.IniState, error) {
	entry, owned, err := observeText(ctx, job, string(spec.Path), schemas.Present)
	state := surveyIni(entry.Content, spec)
	state.FileExists, state.Owned = entry.Type == schemas.Regular, owned
	state.HasSection = state.HasSection && state.FileExists
	return state, err
}

func convergeIni(ctx context.Context, job jobs.Job, spec kinds.Ini, found kinds.IniState) error {
	switch {
	case spec.AsFound:
		return errAsFound
	case found.Doubt != "":
		return errDoubt(found.Doubt)
	}
	how := editing{path: string(spec.Path), create: spec.Create, validate: string(spec.ValidateWith)}
	return how.apply(ctx, job, func(content text) (text, error) { return editIni(content, spec) })
}

func errDoubt(doubt string) error {
	return schemas.Failf(schemas.CodeHost, "the file is unchanged, since %s", doubt)
}

func (t text) ini(spec kinds.Ini) *ini.File { return ini.Parse(string(t[t.start():]), spec.Syntax()) }

func surveyIni(content text, spec kinds.Ini) kinds.IniState {
	file, section := content.ini(spec), string(spec.Section)
	state := kinds.IniState{File: file, HasSection: file.HasSection(section), Values: map[string]*string{}}
	switch {
	case spec.Undo != nil:
		state.Differs = !slices.Equal(undoIni(content, spec), content)
	case spec.AsFound:
		for _, key := range file.Keys(section) {
			// One with several values is a list, which values cannot say.
			if values := file.Values(section, key); len(values) == 1 {
				state.Values[key] = &values[0]
			}
		}
	default:
		state.Doubt = file.Doubt(section, spec.Values)
		for key, wanted := range spec.Values {
			if !file.Holds(section, key, wanted) {
				state.Differs, state.Values[key] = true, otherValue(file.Values(section, key), wanted)
			}
		}
	}
	return state
}

// otherValue is one that is not wanted, if there is any.
func otherValue(values []string, wanted *string) *string {
	if len(values) == 0 {
		return nil
	}
	return &values[max(0, slices.IndexFunc(values, func(value string) bool { return wanted == nil || value != *wanted }))]
}

func editIni(content text, spec kinds.Ini) (text, error) {
	if spec.Undo != nil {
		return undoIni(content, spec), nil
	}
	file := content.ini(spec)
	for _, key := range lists.Keys(spec.Values) {
		file.Set(string(spec.Section), key, spec.Values[key])
	}
	edited := slices.Concat(content[:content.start()], text(file.String()))
	// How a line is read depends on those around it.
	if after := surveyIni(edited, spec); after.Doubt != "" || after.Differs || !after.File.ReadsAs(file) {
		return nil, errDoubt("the indentation or a backslash near one of the keys would change which lines are one value; indent the section's keys alike")
	}
	return edited, nil
}

func undoIni(content text, spec kinds.Ini) text {
	file, section := content.ini(spec), string(spec.Section)
	due := map[string][]ini.Original{}
	for key, undo := range spec.Undo.Keys {
		if undo.IsDue(file.Values(section, key)) {
			due[key] = undo.Found
		}
	}
	before := file.String()
	file.Restore(section, due)
	if spec.Undo.Section {
		file.RemoveIfEmpty(section)
	}
	after := file.String()
	if spec.Undo.Unterminate && lastLine(after) != lastLine(before) {
		after = strings.TrimSuffix(strings.TrimSuffix(after, "\n"), "\r")
	}
	return slices.Concat(content[:content.start()], text(after))
}

func lastLine(text string) string {
	return text[strings.LastIndexByte(strings.TrimSuffix(text, "\n"), '\n')+1:]
}
