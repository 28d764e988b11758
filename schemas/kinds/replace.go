package kinds

import (
	"errors"
	"regexp"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/rewrite"
)

// Replace is a text file in which a pattern has nothing left to change.
type Replace struct {
	Path    field.FilePath `json:"path" attr:"required,key"`
	Match   TextPattern    `json:"match,omitempty" secret:"always" attr:"required,replace,unrecoverable"`
	Replace Replacement    `json:"replace,omitempty" secret:"always" attr:"optional,unrecoverable"`
	// After and Before narrow the text in which Match is tried.
	After        TextPattern     `json:"after,omitempty" secret:"always" attr:"optional,replace,unrecoverable"`
	Before       TextPattern     `json:"before,omitempty" secret:"always" attr:"optional,replace,unrecoverable"`
	ValidateWith ValidateCommand `json:"validate,omitempty" secret:"command" attr:"optional,setting"`

	// Undoes makes it an undo, of the spec with this fingerprint. Restore has what that replaced.
	Undoes  string         `json:"undoes,omitempty" secret:"always"`
	Restore []rewrite.Mark `json:"restore,omitempty" secret:"always"`
}

// ReplaceState is what a file holds of a Replace.
type ReplaceState struct {
	FileExists bool `json:"file_exists"`
	// Owned is that of the file.
	Owned schemas.Owned `json:"ownership,omitzero"`
	// Pending counts the places that would change, and Rewrite has them for the worker alone.
	Pending int          `json:"pending"`
	Rewrite rewrite.Edit `json:"-"`
}

var _ = catalog.Register[Replace, ReplaceState](catalog.Resource{
	Doc: "Replaces every match of a pattern in a text file of up to 64 MiB. Every other byte stays as it is. A match that the replacement would change " +
		"is drift; no match is none. A missing file is an error. So is a replacement whose result would be changed again by the next apply, " +
		"and the file then stays as it is.\n\n" +
		"Destroy takes back each replacement that still stands, and leaves one that has been edited since. Past 1,000 places, 256 KiB of replaced text, " +
		"or 4 million places times lines, the host keeps a backup of the file in place of that. A change of `path`, `match`, `after` or `before` " +
		"replaces the resource, so the new pattern meets the original text. So does a change of `replace`, unless `match` matches the old one.",
	Attributes: catalog.Docs{
		"path": "The absolute path of the file.",
		"match": "An RE2 expression, tried on the whole text. `^` and `$` match at each line. A line ends in `\\n` even in a file with CRLF. " +
			"Mind that `\\s` and `[^x]` match a newline too.",
		"replace": "What takes the place of each match; by default nothing. As in Ansible, `\\1` and `\\g<name>` are groups, `\\g<0>` is the whole match, " +
			"and `\\n`, `\\t` and `\\\\` are escapes. A text with none of these groups may have `$1` and `${name}` in their place, if `match` has groups. " +
			"`\\044` is always a dollar sign. New lines get the file's line endings.",
		"after":    "An RE2 expression. Only the text after its first match is searched, and nothing if there is none.",
		"before":   "An RE2 expression. Only the text before its last match is searched, and nothing if there is none. With `after`, the first match after that counts.",
		"validate": validateDoc,
	},
})

var _ interface {
	catalog.Custom[ReplaceState]
	schemas.CrossChecker
	schemas.Editor
	schemas.Forcer
} = Replace{}

func (Replace) Kind() string { return "file_replace" }

func (r Replace) Key() string { return string(r.Path) }

func (r Replace) Edits() string { return string(r.Path) }

func (r Replace) Locks() []string { return []string{string(r.Path)} }

// Forced is true for an undo. That is one pass, after which a look could take other text for ours.
func (r Replace) Forced() bool { return r.Undoes != "" }

func (r Replace) CrossCheck() error {
	switch {
	case r.Undoes != "":
		return nil
	case r.Match == "":
		return schemas.Invalidf("match", "is required")
	}
	return checkTemplate("replace", string(r.Replace), string(r.Match))
}

// checkTemplate passes over a pattern that is not valid, which has an error of its own.
func checkTemplate(attribute, template, pattern string) (err error) {
	if compiled, _ := regexp.Compile(pattern); compiled != nil {
		_, err = rewrite.ParseTemplate(template, compiled)
	}
	if err != nil {
		return &schemas.FieldError{Field: attribute, Problem: err}
	}
	return nil
}

func (r Replace) Drift(found ReplaceState) (drift []schemas.Drift) {
	switch {
	case r.Undoes != "":
	case !found.FileExists:
		drift = append(drift, schemas.DriftMissing)
	case found.Pending > 0:
		drift = append(drift, schemas.DriftContent)
	}
	return drift
}

// FindsItsOutput reports whether the pattern certainly matches all of what the spec writes, so that another replacement can follow it.
func (r Replace) FindsItsOutput() bool {
	if field.Validate(r) != nil || r.Replace == "" {
		return false
	}
	template, _ := rewrite.ParseTemplate(string(r.Replace), r.Match.Regexp()) // It is valid.
	if !template.IsConstant() {
		return false
	}
	output := template.Expand(nil, nil)
	return len(r.Match.Regexp().Find(output)) == len(output)
}

func (r Replace) search() string {
	return fingerprintOfAll(string(r.Match), string(r.After), string(r.Before))
}

func (r Replace) undo() Replace {
	return Replace{Path: r.Path, ValidateWith: r.ValidateWith, Undoes: fingerprintOfAll(r.search(), string(r.Replace))}
}

// fingerprintOfAll is short, since messages show it.
func fingerprintOfAll(texts ...string) string {
	return schemas.FingerprintOf(strings.Join(texts, "\x00"))[:16]
}

// Declare has the pattern as a thing of its own, so that two resources cannot give it different replacements.
func (r Replace) Declare(change catalog.Change[ReplaceState]) []schemas.Declaration {
	undo := r.undo()
	pattern := schemas.Declaration{Thing: schemas.ThingIn(r.Path, "pattern", r.search()), Wants: map[string]string{"replacement": undo.Undoes}}
	return []schemas.Declaration{declareRewrite(undo, change.Before.Rewrite, change), pattern}
}

// declareRewrite completes an undo, with what an edit replaces and what is left of the resource's earlier ones.
// Where they overlap, the first text is kept, and never one that we wrote.
func declareRewrite[State any](undo Replace, edit rewrite.Edit, change catalog.Change[State]) schemas.Declaration {
	decl := schemas.Declaration{Thing: schemas.ThingIn(undo.Path, "replacement", undo.Undoes), Edits: undo.Path.Clean(), Listed: true}
	if !change.Looked || change.Done {
		return decl
	}
	earlier := catalog.SpecIn[Replace](change.Earlier(decl.Thing)).Restore
	for _, former := range change.Held {
		if marks := catalog.SpecIn[Replace](change.Earlier(former)).Restore; former != decl.Thing && marks != nil {
			earlier, decl.Displaces = append(earlier, marks...), append(decl.Displaces, former)
		}
	}
	if len(edit.Splices) == 0 && decl.Displaces == nil {
		return decl
	}
	var fits bool
	if undo.Restore, fits = edit.Inverse(rewrite.Locate(edit.Text, earlier).Splices).Marks(); !fits {
		decl.Overwrites = decl.Edits
		return decl
	}
	decl.Undo, decl.Amends = schemas.StepOf(undo), true
	return decl
}

func (r Replace) Effects(_ ReplaceState, digest catalog.Digester) []schemas.Effect {
	if r.Undoes != "" {
		return []schemas.Effect{r.effect(schemas.Reverts, digest)}
	}
	effect := r.undo().effect(schemas.Sets, digest)
	effect.Slot = digest([]byte(r.search()))
	return []schemas.Effect{effect}
}

// effect is on the thing that an undo takes back.
func (r Replace) effect(verb schemas.Verb, digest catalog.Digester) schemas.Effect {
	return schemas.Effect{Verb: verb, Thing: schemas.ThingIn(r.Path, "replacement", digest([]byte(r.Undoes)))}
}

// TextPattern is an RE2 expression that is tried on a whole text.
type TextPattern string

func (p TextPattern) Check() error {
	if p == "" {
		return errors.New("must not be empty, which would match everywhere")
	}
	return checkPattern(string(p))
}

// Regexp compiles a pattern that has passed Check, with ^ and $ at each line. An empty one is nil.
func (p TextPattern) Regexp() *regexp.Regexp {
	if p == "" {
		return nil
	}
	return regexp.MustCompile("(?m)" + string(p))
}

// Replacement is the text of a rewrite.Template.
type Replacement string

func (r Replacement) Check() error { return schemas.CheckText(r) }
