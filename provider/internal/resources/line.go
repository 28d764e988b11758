package resources

import (
	"cmp"
	"errors"
	"regexp"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

var lineResource = lifecycle.Resource[line, kinds.Line, kinds.LineState, lineMemo](lifecycle.Definition{
	Name: "file_line",
	Description: "One line of a text file of up to 64 MiB. Every other byte stays as it is, line endings included; " +
		"only a last line with no ending gets one when a line is added after it. " + privateNote + "\n\n" +
		"Destroy takes out a line that the resource added, or puts back those that it replaced. " +
		"It leaves a line that was there already, and does not bring back lines that `ensure = \"absent\"` removed. " +
		"A change of `path` replaces the resource, and so does a change of `line` unless `match` matches the old line.",
	ImportKey: "PATH:LINE",
	Attributes: merged(editAttributes("line"), attributes{
		"line": optional("The whole line, without its ending. Required, unless `ensure` is `absent` and `match` is set.", kinds.CheckLine),
		"match": optional("An RE2 expression. The line that matches is replaced with `line`. Comments, which start with `#`, `;`, `//`, `-- ` or `<!--`, "+
			"count only if nothing else matches, and then the last is replaced. "+
			"With `ensure = \"absent\"`, just the lines that match are removed, whatever `line` says.", kinds.CheckLinePattern),
		"matches": optional("Which to replace if several lines match that are no comments: `first`, `last` or `all`. "+
			"Unset, that is drift and the apply fails, since programs differ in which they obey: sshd takes the first.", kinds.CheckMatches),
	}),
})

// editAttributes are those of anything that is put into a text file.
func editAttributes(thing string) attributes {
	return attributes{
		"path":   required("The absolute path of the file.", schemas.CheckFilePath),
		"ensure": ensureAttribute,
		"after": optional("An RE2 expression. A new "+thing+" goes after the last line that matches, or else at the end; "+
			"never inside a `system_file_block`.", kinds.CheckLinePattern),
		"before": optional("An RE2 expression. A new "+thing+" goes before the first line that matches, or else at the end; "+
			"never inside a `system_file_block`.", kinds.CheckLinePattern, conflictsWith("after")),
		"create":   flag("Create the file if it is missing. Destroy deletes it again if that leaves it empty."),
		"validate": validateAttribute,
	}
}

type line struct {
	Path     types.String `tfsdk:"path"`
	Line     types.String `tfsdk:"line"`
	Ensure   types.String `tfsdk:"ensure"`
	Match    types.String `tfsdk:"match"`
	Matches  types.String `tfsdk:"matches"`
	After    types.String `tfsdk:"after"`
	Before   types.String `tfsdk:"before"`
	Create   types.Bool   `tfsdk:"create"`
	Validate types.String `tfsdk:"validate"`
}

type lineMemo struct {
	// Line was last put in place or found there. The attribute may show another.
	Line string `json:"line,omitempty"`
}

func (l *line) Key() types.String { return plainPath(l.Path) }
func (l *line) Identity() string  { return l.Line.ValueString() }

func (l *line) Import(key string) error {
	file, text, found := strings.Cut(key, ":")
	if !found {
		return errors.New("the line is missing")
	}
	l.Path, l.Line = types.StringValue(file), types.StringValue(text)
	return nil
}

func (l *line) Plan(plan *lifecycle.Planning, prior *line) {
	if ensureOf(l.Ensure) == schemas.Absent && isKnown(l.Matches) && kinds.Matches(l.Matches.ValueString()) != kinds.AllMatches {
		plan.Diagnostics.Append(check.Invalid(path.Root("matches"), errors.New(`cannot choose with ensure = "absent", which removes every line that matches`)))
	}
	if prior == nil {
		return
	}
	plan.ReplaceIfChanged("path", l.Key(), prior.Key())
	// Unless the new line takes the old one's place, the old one must go first.
	matches, _ := regexp.MatchString(l.Match.ValueString(), prior.Line.ValueString())
	if isDigest(prior.Line) {
		matches = l.Match.Equal(prior.Match) // That has found it.
	}
	if !isKnown(l.Match) || !matches {
		plan.ReplaceIfChanged("line", l.Line, prior.Line)
	}
}

func (l *line) Contents() (string, []string) { return l.Path.ValueString(), []string{"line"} }

func (l *line) Want(on lifecycle.On[lineMemo]) (kinds.Line, lifecycle.Need) {
	text := l.Line.ValueString()
	if on.Purpose == lifecycle.Leave {
		text = cmp.Or(on.Memo.Line, text)
	}
	return kinds.Line{
		Path: l.Path.ValueString(), Ensure: ensureOf(l.Ensure), Line: text,
		Match: l.Match.ValueString(), Matches: kinds.Matches(l.Matches.ValueString()),
		After: l.After.ValueString(), Before: l.Before.ValueString(), Create: l.Create.ValueBool(), ValidateWith: l.Validate.ValueString(),
	}, lifecycle.IfDifferent
}

func (*line) Remember(on lifecycle.On[lineMemo], done lifecycle.Done[kinds.Line, kinds.LineState]) lineMemo {
	if done.Failed {
		return on.Memo
	}
	return lineMemo{Line: done.Spec.Line}
}

func (l *line) Show(_ lifecycle.On[lineMemo], found kinds.LineState) {
	switch {
	case found.Rivals != nil: // The drift alone plans the apply, which lists them.
	case ensureOf(l.Ensure) == schemas.Absent:
		l.Ensure = presence(found.Copies+found.Matches > 0 && !l.Line.IsNull()) // With no line, present would be no valid spec.
	case found.Other != nil && isText(found.Other) && kinds.CheckLine(string(found.Other)) == nil:
		l.Line = types.StringValue(string(found.Other))
	default:
		l.Ensure = presence(found.Copies > 0 && found.Other == nil)
	}
}
