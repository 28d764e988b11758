package kinds

import (
	"path"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/sshkey"
)

// fileThing is one file of a user's keys, or without a path all that sshd reads.
func (a AuthorizedKeys) fileThing(file string) string {
	if file == "" {
		return userThing(a.User) + "//authorized_keys"
	}
	return userThing(a.User) + "//" + schemas.ThingIn("", "authorized_keys", file)
}

func (a AuthorizedKeys) keyThing(file, fingerprint string) string {
	return a.fileThing(file) + "//" + schemas.ThingIn("", "key", strings.TrimPrefix(fingerprint, "SHA256:"))
}

// undo is the start of every step that takes something back.
func (a AuthorizedKeys) undo() AuthorizedKeys {
	return AuthorizedKeys{User: a.User, Path: a.Path, Ensure: schemas.Absent}
}

// Declare makes a thing of each key, and one of the list, which is what the history knows.
func (a AuthorizedKeys) Declare(change catalog.Change[AuthorizedKeysState]) []schemas.Declaration {
	found, looked := change.Before, change.Looked
	list := a.declareList(found)
	declare := a.keyDeclarer(change)
	var keys []schemas.Declaration
	for _, fingerprint := range a.Fingerprints() {
		key := declare(fingerprint)
		if key.Undo != nil {
			list.Undo = list.Removal
		}
		keys = append(keys, key)
	}
	if looked && !found.FileExists && a.Grants() {
		removal := AuthorizedKeys{User: a.User, Path: field.FilePath(found.Path), Ensure: schemas.Absent, RemoveEmpty: true}
		keys = append(keys, schemas.Declaration{Thing: a.fileThing(found.Path), Edits: found.Path, Incidental: true, Undo: schemas.StepOf(removal)})
		keys = append(keys, declareParents(path.Dir(found.Path), found.MissingFrom)...)
	}
	if !a.Grants() && !a.ClaimsAll() {
		return keys
	}
	return append([]schemas.Declaration{list}, keys...)
}

func (a AuthorizedKeys) declareList(found AuthorizedKeysState) schemas.Declaration {
	end := a.undo()
	end.Former = a.Fingerprints()
	list := schemas.Declaration{
		Thing: a.fileThing(string(a.Path)) + "//" + schemas.ThingIn("", "keys", schemas.FingerprintOf(strings.Join(end.Former, " "))), Listed: true, Removal: schemas.StepOf(end),
	}
	// A resource with a path and one without may mean the same file. The keys that they share then outlast both.
	alias := found.Path
	if a.Path != "" {
		alias = ""
	}
	for _, fingerprint := range end.Former {
		if found.Path != "" && !found.Unread {
			list.Needs = append(list.Needs, a.keyThing(alias, fingerprint))
		}
	}
	if !a.ClaimsAll() {
		return list
	}
	list.Only = schemas.Range{Prefix: a.keyThing(string(a.Path), "")}
	goal := a.Goal()
	for fingerprint := range sshkey.NewSet(parseKeyLines(slices.Concat(found.Lines, found.Stray))) {
		if _, named := goal[fingerprint]; !named {
			list.Displaces = append(list.Displaces, a.keyThing(string(a.Path), fingerprint), a.keyThing(alias, fingerprint))
		}
	}
	return list
}

func (a AuthorizedKeys) keyDeclarer(change catalog.Change[AuthorizedKeysState]) func(fingerprint string) schemas.Declaration {
	found, looked := change.Before, change.Looked
	goal, held := a.Goal(), sshkey.NewSet(found.Keys())
	settled := a.Settled(held)
	return func(fingerprint string) schemas.Declaration {
		key := schemas.Declaration{Thing: a.keyThing(string(a.Path), fingerprint), Edits: found.Path, Absent: a.Ensure == schemas.Absent, Listed: true}
		if key.Absent {
			return key
		}
		earlier := change.Earlier(key.Thing)
		// A file that was made for the key can go only after it.
		for _, file := range lists.Without(append(catalog.SpecIn[AuthorizedKeys](earlier).Written, found.Path), []string{""}) {
			key.Needs = append(key.Needs, a.fileThing(file))
		}
		options := lists.Map(goal[fingerprint], func(line sshkey.Key) string { return line.Options })
		key.Wants = map[string]string{"options": schemas.FingerprintOf(strings.Join(options, "\n"))}
		removal := a.undo()
		removal.Dropped = []string{fingerprint}
		key.Removal = schemas.StepOf(removal)
		if !looked || settled(fingerprint) {
			return key
		}

		undo := removal
		switch {
		case earlier != nil: // It keeps what it does, and learns of the file.
			undo, key.Amends = catalog.SpecIn[AuthorizedKeys](earlier), true
			if undo.Written == nil && a.Path == "" {
				undo.Written = []string{DefaultKeyFile}
			}
		case held[fingerprint] != nil:
			undo, key.Amends = a.undo(), goal.Agrees(held, fingerprint) // What is wanted of it does not tell of a new comment.
			for _, line := range held[fingerprint] {
				undo.Restore = append(undo.Restore, []byte(line.Line))
			}
		}
		if a.Path == "" && found.Path != "" {
			undo.Written = lists.Unique(append(undo.Written, found.Path))
		}
		key.Undo = schemas.StepOf(undo)
		return key
	}
}

func (a AuthorizedKeys) Sparing(declared func(string) bool) schemas.Spec {
	if len(a.Dropped) == 0 {
		return nil
	}
	a.Dropped = lists.Except(a.Dropped, func(fingerprint string) bool { return declared(a.keyThing(string(a.Path), fingerprint)) })
	return a
}

// Merge lets a job end one list at most.
func (a AuthorizedKeys) Merge(other schemas.Spec) (schemas.Spec, bool) {
	more, alike := other.(AuthorizedKeys)
	if !alike || more.User != a.User || more.Path != a.Path || a.Former != nil && more.Former != nil {
		return nil, false
	}
	a.Dropped, a.Restore, a.Former = slices.Concat(a.Dropped, more.Dropped), slices.Concat(a.Restore, more.Restore), slices.Concat(a.Former, more.Former)
	a.Written = lists.Unique(slices.Concat(a.Written, more.Written))
	return a, true
}
