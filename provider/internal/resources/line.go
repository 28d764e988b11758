package resources

import (
	"cmp"
	"errors"
	"regexp"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/render"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

type line struct {
	declare.Base[kinds.Line, kinds.LineState, lineMemo]
}

type lineMemo struct {
	// Line was last put in place or found there. The attribute may show another.
	Line kinds.LineText `json:"line,omitempty"`
}

func (l *line) Identity() []string { return []string{string(l.Spec.Line)} }

func (l *line) Plan(plan *lifecycle.Planning) {
	if l.IsAbsent() && l.Spec.Matches != "" && l.Spec.Matches != kinds.AllMatches {
		plan.Refuse("matches", errors.New(`cannot choose with ensure = "absent", which removes every line that matches`))
	}
	l.Base.Plan(plan)
	if plan.Prior != nil && (l.Spec.Backrefs || tfvalue.As[bool](plan.Prior["backrefs"])) {
		// The new groups must meet the original line.
		for _, name := range []string{"backrefs", "line", "match", "matches"} {
			if !l.Stays(plan, name) {
				plan.Replace(name)
			}
		}
		return
	}
	if plan.Prior == nil || l.Stays(plan, "line") || l.HasTemplate() || render.IsSet(plan.Prior) {
		return // A host whose rendered line changes loses the old one after it has got the new.
	}
	// Unless the new line takes the old one's place, the old one must go first.
	old := plan.Prior.Text("line")
	matches, _ := regexp.MatchString(string(l.Spec.Match), old)
	if schemas.IsPrivateDigest(old) {
		matches = l.Stays(plan, "match") // That has found it.
	}
	if l.Spec.Match == "" || !matches {
		plan.Replace("line")
	}
}

func (l *line) ToSpec(on lifecycle.On[lineMemo]) (kinds.Line, lifecycle.Need) {
	spec, need := l.Base.ToSpec(on)
	if on.Purpose == lifecycle.Leave {
		spec.Line = cmp.Or(on.Memo.Line, spec.Line)
	}
	return spec, need
}

// Inspector finds a host that has the line which the template now gives, and still has the one that it gave before.
func (l *line) Inspector(on lifecycle.On[lineMemo]) func(kinds.LineState) []schemas.Drift {
	if on.Variant == nil || on.Memo.Line == "" || string(on.Memo.Line) == *on.Variant {
		return nil
	}
	return func(kinds.LineState) []schemas.Drift { return []schemas.Drift{"rendered anew"} }
}

func (*line) Remember(on lifecycle.On[lineMemo], done lifecycle.Done[kinds.Line, kinds.LineState]) lineMemo {
	if done.Failed {
		return on.Memo
	}
	return lineMemo{Line: done.Spec.Line}
}

func (l *line) FromState(_ lifecycle.On[lineMemo], found kinds.LineState) {
	switch other := kinds.LineText(found.Other); {
	case found.Rivals != nil: // The drift alone plans the apply, which lists them.
	case l.Spec.Backrefs: // Its line is a template, which no host can tell.
	case l.IsAbsent():
		l.Spec.Ensure = schemas.EnsureOf(found.Copies+found.Matches > 0 && l.Spec.Line != "") // With no line, present would be no valid spec.
	case l.HasTemplate() && found.Other != nil:
	case declare.IsText(other) && other.Check() == nil:
		l.Spec.Line = other
	default:
		l.Spec.Ensure = schemas.EnsureOf(found.Copies > 0 && found.Other == nil)
	}
}
