package schemas

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// AuthorizedKeys is some of the keys in a user's ~/.ssh/authorized_keys.
type AuthorizedKeys struct {
	User   string `json:"user"`
	Ensure Ensure `json:"ensure,omitempty"`
	// Keys are texts of one line or more; see KeysIn.
	Keys []string `json:"keys,omitempty" secret:"always"`
	// Exclusive removes all other keys.
	Exclusive bool `json:"exclusive,omitempty"`
	// AsFound reports every key and accepts them all, and so can only be observed.
	AsFound bool `json:"as_found,omitempty"`
	// Dropped are the fingerprints of keys to remove.
	Dropped []string `json:"dropped,omitempty" secret:"always"`
	// Former are the fingerprints of the list that this one follows, for readers of the log.
	Former []string `json:"former,omitempty" secret:"always"`

	// The rest shape a removal that undoes an earlier edit.

	// Restore are lines that take the place of their keys' present ones.
	Restore [][]byte `json:"restore,omitempty" secret:"always"`
	// RemoveEmpty deletes the file if nothing is left in it.
	RemoveEmpty bool `json:"remove_empty,omitempty"`
}

// AuthorizedKeysState is what a user's file holds of an AuthorizedKeys.
type AuthorizedKeysState struct {
	UserExists bool `json:"user_exists"`
	FileExists bool `json:"file_exists"`
	// Path is that of the file, and Empty says that it is there and holds nothing.
	Path  string `json:"path,omitempty"`
	Empty bool   `json:"empty,omitempty"`
	// Obstacle says why the file cannot safely be read or written.
	Obstacle string `json:"obstacle,omitempty"`
	// Lines are those of the keys that the spec is about.
	Lines [][]byte `json:"lines,omitempty" secret:"always"`
	// Insecure says that sshd would pass over the file, for its owner or mode or those of ~/.ssh.
	Insecure bool `json:"insecure,omitempty"`
	// HomeWritable says that others can write in the home directory, which sshd does not accept either.
	HomeWritable bool `json:"home_writable,omitempty"`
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
			return field("keys", err)
		}
	}
	return cmp.Or(field("user", CheckAccountName(a.User)), field("ensure", a.Ensure.check()))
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
		if goal[fingerprint] = lines; a.Ensure == Absent {
			goal[fingerprint] = nil
		}
	}
	return goal
}

// ClaimsAll reports whether keys that the spec does not name are to go.
func (a AuthorizedKeys) ClaimsAll() bool { return a.Exclusive && a.Ensure != Absent }

// Grants reports whether the spec lets anyone in, and so needs a file that sshd accepts.
func (a AuthorizedKeys) Grants() bool { return a.Ensure != Absent && len(a.Keys) > 0 }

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
	goal, held := a.Goal(), NewKeySet(found.Keys())
	var missing, differs, unwanted bool
	for fingerprint := range goal {
		missing = missing || a.Ensure != Absent && len(goal[fingerprint]) > 0 && len(held[fingerprint]) == 0
	}
	for fingerprint := range held {
		lines, named := goal[fingerprint]
		differs = differs || len(lines) > 0 && !goal.Agrees(held, fingerprint)
		unwanted = unwanted || len(lines) == 0 && (named || a.ClaimsAll())
	}
	for name, applies := range map[string]bool{
		"missing": missing, "options": differs, "unwanted keys": unwanted, "owner or mode": found.Insecure && a.Grants(),
		"empty file": found.Empty && a.RemoveEmpty,
	} {
		if applies {
			drift = append(drift, name)
		}
	}
	slices.Sort(drift)
	return drift
}

// Effects implements Settling. A list is known by its keys, and goes with its user.
func (a AuthorizedKeys) Effects(_ any, digest func([]byte) string) (effects []Effect) {
	thing := func(fingerprints []string) string {
		return thingIn(thingIn("", "user", a.User), "keys", digest([]byte(strings.Join(slices.Sorted(slices.Values(fingerprints)), " "))))
	}
	own := Effect{Verb: a.Ensure.verb(), Thing: thing(a.Fingerprints()), Own: Fields{"former": nil}}
	if a.Ensure == Absent && len(a.Keys) == 0 { // An undo.
		if a.Former == nil {
			return nil
		}
		if own.Thing = thing(a.Former); len(a.Restore) > 0 {
			own.Verb = Reverts
		}
		return []Effect{own}
	}
	if own.Own["dropped"] = nil; thing(a.Former) != own.Thing && a.Former != nil {
		effects = append(effects, Effect{Verb: Releases, Thing: thing(a.Former)})
	}
	return append(effects, own)
}
