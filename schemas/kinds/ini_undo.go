package kinds

import (
	"cmp"
	"maps"
	"slices"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/ini"
	"terraform.local/tfsystem/schemas/lists"
)

// IniUndo takes back what jobs did to a section.
type IniUndo struct {
	Keys map[string]IniKeyUndo `json:"keys,omitempty"`
	// Section takes out the header, if nothing else is left.
	Section bool `json:"section,omitempty"`
	// Unterminate takes the ending off the line before those that go, if that is then the last.
	Unterminate bool `json:"unterminate,omitempty"`
	// List is the fingerprint of a resource's keys, which the history is to forget.
	List string `json:"list,omitempty"`
}

// IniKeyUndo takes back one key.
type IniKeyUndo struct {
	// Wrote has the fingerprints of what we may have left there. Without any, the undo does not ask.
	Wrote []string       `json:"wrote,omitempty"`
	Found []ini.Original `json:"found,omitempty"`
}

// IsDue reports whether a key with these values is still as we left it.
func (u IniKeyUndo) IsDue(values []string) bool {
	return u.Wrote == nil || slices.Contains(u.Wrote, fingerprintOfValues(values))
}

// fingerprintOfValues tells an empty value from none.
func fingerprintOfValues(values []string) string { return fingerprintOfAll(append(values, "")...) }

func (i Ini) undo(undo IniUndo) *schemas.UndoStep {
	return schemas.StepOf(Ini{Path: i.Path, Section: i.Section, Separator: i.Separator, ValidateWith: i.ValidateWith, Undo: &undo})
}

func (i Ini) list() string { return fingerprintOfAll(lists.Keys(i.Values)...) }

func (i Ini) sectionThing() string { return schemas.ThingIn(i.Path, "section", i.Section) }

// Declare makes a thing of each key, and one of their list, which is what the history knows.
func (i Ini) Declare(change catalog.Change[IniState]) []schemas.Declaration {
	found := change.Before
	list := schemas.Declaration{
		Thing: i.sectionThing() + "//" + schemas.ThingIn("", "keys", i.list()), Listed: true, Removal: i.undo(IniUndo{List: i.list()}),
	}
	var keys []schemas.Declaration
	for _, name := range lists.Keys(i.Values) {
		key := i.declareKey(name, change)
		if key.Undo != nil || change.Earlier(key.Thing) != nil {
			list.Undo, list.Amends = list.Removal, true
		}
		keys = append(keys, key)
	}
	adds := change.Looked && found.Differs
	if adds && i.Section != "" && !found.HasSection {
		undo := i.undo(IniUndo{Section: true, Unterminate: found.File != nil && found.File.IsUnterminated()})
		keys = append(keys, schemas.Declaration{Thing: i.sectionThing(), Edits: i.Path.Clean(), Incidental: true, Undo: undo})
	}
	return append(declarePart(list, i.Path, adds && !found.FileExists && i.Create), keys...)
}

func (i Ini) declareKey(name string, change catalog.Change[IniState]) schemas.Declaration {
	section, value, file := string(i.Section), i.Values[name], change.Before.File
	key := schemas.Declaration{Thing: i.sectionThing() + "//" + schemas.ThingIn("", "setting", name), Edits: i.Path.Clean(), Listed: true}
	wanted := fingerprintOfValues(nil)
	if value != nil {
		wanted = fingerprintOfValues([]string{*value})
		key.Removal = i.undo(IniUndo{Keys: map[string]IniKeyUndo{name: {}}})
	}
	key.Wants = map[string]string{"value": wanted}
	if file == nil || change.Before.Doubt != "" {
		return key
	}
	values, changes := file.Values(section, name), !file.Holds(section, name, value)
	earlier := catalog.SpecIn[Ini](change.Earlier(key.Thing)).Undo
	if earlier == nil {
		if changes {
			own := IniKeyUndo{Wrote: []string{wanted}, Found: file.Originals(section, name, value)}
			key.Undo = i.undo(IniUndo{Keys: map[string]IniKeyUndo{name: own}, Unterminate: values == nil && file.IsUnterminated()})
		}
		if changes && values != nil && slices.Contains(change.Held, key.Thing) {
			key.Overwrites = key.Edits // The record takes no undo for the repair of what was only found.
		}
		return key
	}
	// What was found at first stays. An edit by hand is kept in a backup.
	own := earlier.Keys[name]
	wrote := []string{wanted}
	if own.IsDue(values) {
		wrote = lists.Unique(append(wrote, fingerprintOfValues(values)))
	} else if changes && values != nil {
		key.Overwrites = key.Edits
	}
	if !slices.Contains(own.Wrote, wanted) {
		own.Wrote = wrote
		earlier.Keys = map[string]IniKeyUndo{name: own}
		key.Undo, key.Amends = i.undo(*earlier), true
	}
	return key
}

// Merge lets a job end one list at most.
func (i Ini) Merge(other schemas.Spec) (schemas.Spec, bool) {
	more, alike := other.(Ini)
	if !alike || i.Undo == nil || more.Undo == nil || i.Undo.List != "" && more.Undo.List != "" {
		return nil, false
	}
	if more.Path != i.Path || more.Section != i.Section || more.Separator != i.Separator || more.ValidateWith != i.ValidateWith {
		return nil, false
	}
	keys := map[string]IniKeyUndo{}
	maps.Copy(keys, i.Undo.Keys)
	maps.Copy(keys, more.Undo.Keys)
	i.Undo = &IniUndo{
		Keys: keys, List: cmp.Or(i.Undo.List, more.Undo.List),
		Section: i.Undo.Section || more.Undo.Section, Unterminate: i.Undo.Unterminate || more.Undo.Unterminate,
	}
	return i, true
}

func (i Ini) Effects(_ IniState, digest catalog.Digester) []schemas.Effect {
	verb, list := schemas.Sets, i.list()
	if i.Undo != nil {
		verb, list = schemas.Releases, i.Undo.List // What one machine had before is nothing to bring to another.
	}
	if list == "" {
		return nil
	}
	return []schemas.Effect{{Verb: verb, Thing: schemas.ThingIn(i.Path, "ini", digest([]byte(list+string(i.Section))))}}
}
