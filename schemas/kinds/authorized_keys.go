package kinds

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// AuthorizedKeys is some of the keys in the files that sshd reads for a user.
type AuthorizedKeys struct {
	User   string         `json:"user"`
	Ensure schemas.Ensure `json:"ensure,omitempty"`
	// Path is the one file to manage, in place of those.
	Path string `json:"path,omitempty"`
	// Keys are texts of one line or more; see KeysIn.
	Keys []string `json:"keys,omitempty" secret:"always"`
	// Exclusive removes all other keys.
	Exclusive bool `json:"exclusive,omitempty"`
	// AsFound reports every key and accepts them all, and so can only be observed.
	AsFound bool `json:"as_found,omitempty"`
	// Dropped are the fingerprints of keys to remove.
	Dropped []string `json:"dropped,omitempty" secret:"always"`
	// Relabeled are the fingerprints of the keys whose comments count too.
	Relabeled []string `json:"relabeled,omitempty" secret:"always"`
	// Former are the fingerprints of the list that this one follows, for readers of the log.
	Former []string `json:"former,omitempty" secret:"always"`

	// The rest shape a removal that undoes an earlier edit.

	// Restore are lines that take the place of their keys' present ones.
	Restore [][]byte `json:"restore,omitempty" secret:"always"`
	// Written are the files that got the keys, which sshd may no longer read. A relative one, and the default, lie in the home.
	Written []string `json:"written,omitempty"`
	// RemoveEmpty deletes the file if nothing is left in it.
	RemoveEmpty bool `json:"remove_empty,omitempty"`
}

// DefaultKeyFile is where every SSH server looks unless it is told otherwise, from a user's home.
const DefaultKeyFile = ".ssh/authorized_keys"

// AuthorizedKeysState is what a user's files hold of an AuthorizedKeys.
type AuthorizedKeysState struct {
	UserExists bool `json:"user_exists"`
	FileExists bool `json:"file_exists"`
	// Path is that of the file that gets new keys, and Empty says that it is there and holds nothing.
	Path  string `json:"path,omitempty"`
	Empty bool   `json:"empty,omitempty"`
	// Unread says that sshd does not read it, which only a spec with a Path allows.
	Unread bool `json:"unread,omitempty"`
	// MissingFrom is the topmost directory that it lacks outside the home.
	MissingFrom string `json:"missing_from,omitempty"`
	// Obstacle says why a file cannot safely be read or written.
	Obstacle string `json:"obstacle,omitempty"`
	// Lines are those of the keys that the spec is about.
	Lines [][]byte `json:"lines,omitempty" secret:"always"`
	// Stray are such lines in files that cannot be relied on to let the user in, but may.
	Stray [][]byte `json:"stray,omitempty" secret:"always"`
	// Insecure says that sshd would pass over the file, for its owner or mode or those of ~/.ssh.
	Insecure bool `json:"insecure,omitempty"`
	// Refusal says why the keys would not work, for a cause that is not ours to repair.
	Refusal string `json:"refusal,omitempty"`
	// Survey passes the details from a worker's look to its change.
	Survey any `json:"-"`
}

// Keys reads the Lines.
func (s AuthorizedKeysState) Keys() []AuthorizedKey { return parseKeyLines(s.Lines) }

func parseKeyLines(lines [][]byte) []AuthorizedKey {
	keys := make([]AuthorizedKey, len(lines))
	for i, line := range lines {
		keys[i] = ParseAuthorizedKey(string(line))
	}
	return keys
}

// Kind implements Spec.
func (AuthorizedKeys) Kind() string { return "authorized_keys" }

// Key implements Spec.
func (a AuthorizedKeys) Key() string { return a.User }

// Locks implements Spec. Only the host knows where the file is, so the job takes its lock when it has found out.
func (AuthorizedKeys) Locks() []string { return nil }

// Validate implements Spec.
func (a AuthorizedKeys) Validate() error {
	for _, text := range a.Keys {
		if err := CheckKeys(text); err != nil {
			return schemas.Field("keys", err)
		}
	}
	return cmp.Or(schemas.Field("user", schemas.CheckAccountName(a.User)), schemas.Field("ensure", a.Ensure.Check()), schemas.Optional("path", a.Path, schemas.CheckFilePath))
}

// Fingerprints are those of the Keys, sorted.
func (a AuthorizedKeys) Fingerprints() []string {
	return slices.Sorted(maps.Keys(NewKeySet(KeysIn(a.Keys...))))
}

// Goal has the lines that each key the spec names should have: none for one that is to go.
func (a AuthorizedKeys) Goal() KeySet {
	goal := NewKeySet(parseKeyLines(a.Restore))
	for _, fingerprint := range a.Dropped {
		goal[fingerprint] = nil
	}
	for fingerprint, lines := range NewKeySet(KeysIn(a.Keys...)) {
		if goal[fingerprint] = lines; a.Ensure == schemas.Absent {
			goal[fingerprint] = nil
		}
	}
	return goal
}

// ClaimsAll reports whether keys that the spec does not name are to go.
func (a AuthorizedKeys) ClaimsAll() bool { return a.Exclusive && a.Ensure != schemas.Absent }

// Grants reports whether the spec lets anyone in, and so needs a file that sshd accepts.
func (a AuthorizedKeys) Grants() bool { return a.Ensure != schemas.Absent && len(a.Keys) > 0 }

// Revokes reports whether the spec may take a right to log in away.
func (a AuthorizedKeys) Revokes() bool {
	return a.Ensure == schemas.Absent || a.Exclusive || len(a.Dropped) > 0
}

// Settled returns a test of whether the held lines of a key can stay as they are.
func (a AuthorizedKeys) Settled(held KeySet) func(fingerprint string) bool {
	goal, restored := a.Goal(), NewKeySet(parseKeyLines(a.Restore))
	return func(fingerprint string) bool {
		if restored[fingerprint] != nil || slices.Contains(a.Relabeled, fingerprint) {
			return goal.Text(fingerprint) == held.Text(fingerprint)
		}
		return goal.Agrees(held, fingerprint)
	}
}

// Drift implements Wanted.
func (a AuthorizedKeys) Drift(found AuthorizedKeysState) (drift []string) {
	switch {
	case found.Obstacle != "":
		return []string{found.Obstacle}
	case !found.UserExists && (a.AsFound || a.Grants()):
		return []string{"no such user"}
	case a.AsFound:
		return nil
	}
	note := func(applies bool, what string) {
		if applies {
			drift = append(drift, what)
		}
	}
	goal, working := a.Goal(), NewKeySet(found.Keys())
	for fingerprint, lines := range goal {
		note(a.Ensure != schemas.Absent && len(lines) > 0 && len(working[fingerprint]) == 0, "missing")
	}
	for _, held := range []KeySet{working, NewKeySet(parseKeyLines(found.Stray))} {
		settled := a.Settled(held)
		for fingerprint := range held {
			switch lines, named := goal[fingerprint]; {
			case len(lines) == 0:
				note(named || a.ClaimsAll(), "unwanted keys")
			case !goal.Agrees(held, fingerprint):
				note(true, "options")
			default:
				note(!settled(fingerprint), "comment")
			}
		}
	}
	note(found.Insecure && a.Grants(), "owner or mode")
	note(found.Refusal != "", found.Refusal)
	note(found.Empty && a.RemoveEmpty, "empty file")
	slices.Sort(drift)
	return slices.Compact(drift)
}

// Effects implements Settling. A list is known by its keys, and goes with its user.
func (a AuthorizedKeys) Effects(_ any, digest func([]byte) string) (effects []schemas.Effect) {
	thing := func(fingerprints []string) string {
		return schemas.ThingIn(schemas.ThingIn("", "user", a.User), "keys", digest([]byte(strings.Join(slices.Sorted(slices.Values(fingerprints)), " ")+a.Path)))
	}
	own := schemas.Effect{Verb: a.Ensure.Verb(), Thing: thing(a.Fingerprints()), Own: schemas.Fields{"former": nil, "relabeled": nil}}
	if a.Ensure == schemas.Absent && len(a.Keys) == 0 { // An undo.
		if a.Former == nil {
			return nil
		}
		if own.Thing = thing(a.Former); len(a.Restore) > 0 {
			own.Verb = schemas.Reverts
		}
		return []schemas.Effect{own}
	}
	if own.Own["dropped"] = nil; thing(a.Former) != own.Thing && a.Former != nil {
		effects = append(effects, schemas.Effect{Verb: schemas.Releases, Thing: thing(a.Former)})
	}
	return append(effects, own)
}
