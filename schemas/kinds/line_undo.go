package kinds

import (
	"cmp"
	"slices"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
)

// MaxMatched bounds the lines of one match that the host's record hears of.
const MaxMatched = 1000

// LineThing names a line of a file by its digest.
func LineThing(file field.FilePath, line []byte) string {
	return schemas.ThingIn(file, "line", schemas.Fingerprint(schemas.Digest(line)))
}

func (l Line) Declare(change catalog.Change[LineState]) []schemas.Declaration {
	if l.Backrefs {
		return []schemas.Declaration{declareRewrite(l.rewriteUndo(), change.Before.Rewrite, change)}
	}
	l = l.Effective()
	found, looked := change.Before, change.Looked
	line := schemas.Declaration{Thing: LineThing(l.Path, []byte(l.Line)), Absent: l.Ensure == schemas.Absent, Listed: true}
	if line.Absent {
		line.Displaces = found.Matched
		if l.Line == "" {
			line.Thing = schemas.ThingIn(l.Path, "match", schemas.FingerprintOf(l.Match))
		}
		return declarePart(line, l.Path, false)
	}
	removal := Line{Path: l.Path, Ensure: schemas.Absent, SHA256: schemas.Digest([]byte(l.Line)), ValidateWith: l.ValidateWith}
	line.Removal = schemas.StepOf(removal)
	switch {
	case !looked || found.Rivals != nil:
	case len(found.Places) <= MaxMatched:
		originals := l.succeed(&line, found, change)
		line.Undo = stepIf(len(l.Drift(found)) > 0, removal.restoring(originals, string(l.Line)))
	case found.Other != nil:
		line.Overwrites = l.Path.Clean() // A backup serves in place of the undo.
	}
	return declarePart(line, l.Path, looked && !found.FileExists && l.Create)
}

// rewriteUndo starts the undo of Backrefs, whose lines are known only by what a host holds.
func (l Line) rewriteUndo() Replace {
	return Replace{Path: l.Path, ValidateWith: l.ValidateWith, Undoes: fingerprintOfAll(string(l.Match), string(l.Line), string(l.Matches))}
}

// succeed finds the lines whose places this one takes, and returns what the undo is to put in each. A line of ours passes on
// what it replaced, even after an edit by hand. That edit is then kept in a backup.
func (l Line) succeed(line *schemas.Declaration, found LineState, change catalog.Change[LineState]) (originals [][]byte) {
	placesOf := map[string][]int{} // By the line of ours that was there.
	var foreign []int
	for n, text := range found.Places {
		thing := LineThing(l.Path, text)
		if text != nil && thing != line.Thing && !slices.Contains(line.Displaces, thing) {
			line.Displaces = append(line.Displaces, thing)
		}
		switch {
		case text != nil && change.Earlier(thing) != nil:
			placesOf[thing] = append(placesOf[thing], n)
		case thing != line.Thing:
			foreign = append(foreign, n)
		}
	}
	for _, former := range change.Held {
		untouched := placesOf[former] == nil && slices.Contains(found.Matched, former)
		if change.Earlier(former) == nil || l.Match == "" || untouched {
			continue
		}
		if former != line.Thing && !slices.Contains(line.Displaces, former) {
			line.Displaces = append(line.Displaces, former)
		}
		earlier := catalog.SpecIn[Line](change.Earlier(former))
		lost := earlier.Keep + max(len(earlier.Replaced), 1) - len(placesOf[former])
		edited := min(max(lost, 0), len(foreign))
		if edited > 0 && found.Other != nil {
			line.Overwrites = l.Path.Clean()
		}
		placesOf[former] = append(placesOf[former], foreign[:edited]...)
		foreign = foreign[edited:]
	}
	if len(foreign) > 0 && found.Other != nil && slices.Contains(change.Held, line.Thing) {
		// The record keeps the undo of a line that it has, unless told otherwise. One that was only found gets none.
		if line.Amends = change.Earlier(line.Thing) != nil; !line.Amends {
			line.Overwrites = l.Path.Clean()
		}
	}

	originals = slices.Clone(found.Places)
	for former, places := range placesOf {
		slices.Sort(places)
		texts := make([][]byte, len(places))
		for n, place := range places {
			texts[n] = found.Places[place]
		}
		for n, original := range catalog.SpecIn[Line](change.Earlier(former)).Originals(texts) {
			originals[places[n]] = original
		}
	}
	return originals
}

// restoring is the inverse of Originals, for the removal of the line own.
func (l Line) restoring(originals [][]byte, own string) Line {
	for n, original := range originals {
		switch {
		case original == nil:
		case string(original) == own:
			l.Keep++
		case n == len(originals)-1 && l.Replaced == nil:
			l.Restore = original
		default:
			l.Replaced = append(l.Replaced, ReplacedLine{Copy: n, Text: original})
		}
	}
	return l
}

// WithRemoval also takes out the copies that were there before.
func (l Line) WithRemoval(*schemas.UndoStep) schemas.Spec {
	l.Keep = 0
	return l
}

// Complete adds the line to an undo that has only its digest. With its text, the history can tell which line has gone.
func (l Line) Complete(undo schemas.Spec) schemas.Spec {
	if line, isLine := undo.(Line); isLine && line.SHA256 == schemas.Digest([]byte(l.Line)) {
		line.Line, line.SHA256 = l.Line, ""
		return line
	}
	return undo
}

func (l Line) Effects(found LineState, digest catalog.Digester) (effects []schemas.Effect) {
	if l.Backrefs {
		return []schemas.Effect{l.rewriteUndo().effect(schemas.Sets, digest)}
	}
	l = l.Effective()
	if l.Line = cmp.Or(l.Line, LineText(found.Line)); l.Line == "" && l.Match == "" {
		return nil // The line of a digest has gone already.
	}
	thing := func(sort, text string) string { return schemas.ThingIn(l.Path, sort, digest([]byte(text))) }
	named := map[string]bool{string(l.Line): true}
	touch := func(verb schemas.Verb, text []byte) {
		if text != nil && !named[string(text)] && len(named) <= MaxMatched {
			named[string(text)] = true
			effects = append(effects, schemas.Effect{Verb: verb, Thing: thing("line", string(text))})
		}
	}
	touch(schemas.Displaces, found.Other)
	for _, text := range found.Places {
		touch(schemas.Displaces, text)
	}
	own := schemas.Effect{Verb: l.Ensure.Verb(), Thing: thing("line", string(l.Line))}
	if l.Match != "" {
		own.Slot = digest([]byte(l.Match))
	}
	if l.Line == "" {
		own.Thing = thing("match", string(l.Match))
	}
	if l.Ensure == schemas.Absent && l.Keep > 0 {
		own.Verb = schemas.Reverts
	}
	effects = append(effects, own)
	if l.Ensure == schemas.Absent && found.Copies > l.Keep {
		touch(schemas.Restores, l.Restore)
		for _, replaced := range l.Replaced {
			touch(schemas.Restores, replaced.Text)
		}
	}
	return effects
}
