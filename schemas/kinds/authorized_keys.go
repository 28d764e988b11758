package kinds

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/sshkey"
)

// AuthorizedKeys is some of the keys in the files that sshd reads for a user.
type AuthorizedKeys struct {
	User   field.AccountName `json:"user" attr:"required,key"`
	Ensure schemas.Ensure    `json:"ensure,omitempty" attr:"importable"`
	// Path is the one file to manage, in place of those.
	Path field.FilePath `json:"path,omitempty" attr:"optional,replace,cleaned,setting"`
	Keys PublicKeys     `json:"keys,omitempty" secret:"always" attr:"required,credentials"`
	// Exclusive removes all other keys.
	Exclusive bool `json:"exclusive,omitempty" attr:"optional,prunes,setting"`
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

var _ = catalog.Register[AuthorizedKeys, AuthorizedKeysState](catalog.Resource{
	Doc: "Keys that let a user in by SSH. Other keys and comments stay, so several resources can share a user.\n\n" +
		"The files are those that `AuthorizedKeysFile` names for the user, through `Include` and `Match`; for Dropbear, `~/.ssh/authorized_keys`. " +
		"A new key goes into that file if it is one of them, and otherwise into the first. A key is removed from them all, also from those for other " +
		"client addresses. Without `sudo`, a part of sshd's configuration that the login cannot read does not count.\n\n" +
		"An owner or mode of `~/.ssh` or the file that sshd would refuse is drift. A change gives both to the user, with modes 0700 and 0600, unless root " +
		"owns them in a way that sshd accepts. A new file outside the home is root's, with mode 0644. It is an error if sshd would refuse another " +
		"directory on the way, such as a home that others can write in, or takes no keys from the user. So is a symbolic link in another user's home. " +
		"Rules about the account, such as `AllowUsers` and `PermitRootLogin`, are not checked.\n\n" +
		"Destroy takes out the keys that the resource added, gives those that it found their old lines back, and deletes a file that it created if that is " +
		"then empty. It does not bring back keys that were removed. A change of `user` or `path` replaces the resource. " +
		"An import takes in all of the user's keys, so any that `keys` then lacks are removed.",
	ImportKey: "USER",
	Leading:   []string{"path", "user"},
	Attributes: catalog.Docs{
		"user": "Whose keys they are. Write `system_user.x.name` for a user of the same configuration.",
		"path": "The absolute path of the one file to manage, in place of those that sshd reads: for another server, or for an `AuthorizedKeysFile` " +
			"that is yet to be set.",
		"keys": "Public keys, as `[OPTIONS] TYPE BASE64 [COMMENT]`. An element can be a whole file of them, such as `file(\"id.pub\")`. " +
			"Other options on the host are drift; another comment is not, but one that you edit here is written. " +
			"A key that is taken off the list is removed, whoever put it there, unless another resource lists it.",
		"exclusive": "Remove every other key, also the one that Terraform logs in with if it is not listed. No other resource may then add keys for this user.",
	},
})

var _ interface {
	catalog.Custom[AuthorizedKeysState]
	schemas.Editor
	schemas.Sparer
	schemas.Merger
	schemas.Renaming
} = AuthorizedKeys{}

// Keys reads the Lines.
func (s AuthorizedKeysState) Keys() []sshkey.Key { return parseKeyLines(s.Lines) }

func parseKeyLines(lines [][]byte) []sshkey.Key {
	keys := make([]sshkey.Key, len(lines))
	for i, line := range lines {
		keys[i] = sshkey.Parse(string(line))
	}
	return keys
}

func (AuthorizedKeys) Kind() string { return "authorized_keys" }

func (a AuthorizedKeys) Key() string { return string(a.User) }

// Locks is empty. Only the host knows where the file is, so the job takes its lock when it has found out.
func (AuthorizedKeys) Locks() []string { return nil }

// Edits has all that decides which files the job reads.
func (a AuthorizedKeys) Edits() string {
	if a.RemoveEmpty {
		return ""
	}
	return fmt.Sprintf("keys %q %q %t", a.Path, a.Written, a.IsUndo())
}

// IsUndo reports whether the spec takes back an earlier edit.
func (a AuthorizedKeys) IsUndo() bool { return a.Ensure == schemas.Absent && a.Keys == nil }

// PublicKeys are texts of one key or more.
type PublicKeys []string

func (k PublicKeys) Check() (problem error) {
	for _, text := range k {
		problem = cmp.Or(problem, sshkey.Check(text))
	}
	return problem
}

func (k PublicKeys) CheckConfig() error { return sshkey.CheckOptions(strings.Join(k, "\n")) }

// Fingerprints are those of the Keys, sorted.
func (a AuthorizedKeys) Fingerprints() []string {
	return slices.Sorted(maps.Keys(sshkey.NewSet(sshkey.In(a.Keys...))))
}

// Goal has the lines that each key the spec names should have: none for one that is to go.
func (a AuthorizedKeys) Goal() sshkey.Set {
	goal := sshkey.NewSet(parseKeyLines(a.Restore))
	for _, fingerprint := range a.Dropped {
		goal[fingerprint] = nil
	}
	for fingerprint, lines := range sshkey.NewSet(sshkey.In(a.Keys...)) {
		goal[fingerprint] = lines
		if a.Ensure == schemas.Absent {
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
func (a AuthorizedKeys) Settled(held sshkey.Set) func(fingerprint string) bool {
	goal, restored := a.Goal(), sshkey.NewSet(parseKeyLines(a.Restore))
	return func(fingerprint string) bool {
		if restored[fingerprint] != nil || slices.Contains(a.Relabeled, fingerprint) {
			return goal.Text(fingerprint) == held.Text(fingerprint)
		}
		return goal.Agrees(held, fingerprint)
	}
}

func (a AuthorizedKeys) Drift(found AuthorizedKeysState) []schemas.Drift {
	switch {
	case found.Obstacle != "":
		return []schemas.Drift{schemas.Drift(found.Obstacle)}
	case !found.UserExists && (a.AsFound || a.Grants()):
		return []schemas.Drift{"no such user"}
	case a.AsFound:
		return nil
	}
	var drift drifts
	goal, working := a.Goal(), sshkey.NewSet(found.Keys())
	for fingerprint, lines := range goal {
		drift.note(a.Ensure != schemas.Absent && len(lines) > 0 && len(working[fingerprint]) == 0, schemas.DriftMissing)
	}
	for _, held := range []sshkey.Set{working, sshkey.NewSet(parseKeyLines(found.Stray))} {
		settled := a.Settled(held)
		for fingerprint := range held {
			switch lines, named := goal[fingerprint]; {
			case len(lines) == 0:
				drift.note(named || a.ClaimsAll(), "unwanted keys")
			case !goal.Agrees(held, fingerprint):
				drift.note(true, "options")
			default:
				drift.note(!settled(fingerprint), "comment")
			}
		}
	}
	drift.note(found.Insecure && a.Grants(), "owner or mode")
	drift.note(found.Refusal != "", schemas.Drift(found.Refusal))
	drift.note(found.Empty && a.RemoveEmpty, "empty file")
	slices.Sort(drift)
	return slices.Compact(drift)
}

// Effects names a list by its keys, beneath its user.
func (a AuthorizedKeys) Effects(_ AuthorizedKeysState, digest catalog.Digester) (effects []schemas.Effect) {
	thing := func(fingerprints []string) string {
		return schemas.ThingIn(schemas.ThingIn("", "user", a.User), "keys", digest([]byte(strings.Join(slices.Sorted(slices.Values(fingerprints)), " ")+string(a.Path))))
	}
	own := schemas.Effect{Verb: a.Ensure.Verb(), Thing: thing(a.Fingerprints()), Own: schemas.Fields{"former": nil, "relabeled": nil}}
	if a.Ensure == schemas.Absent && len(a.Keys) == 0 { // An undo.
		if a.Former == nil {
			return nil
		}
		own.Thing = thing(a.Former)
		if len(a.Restore) > 0 {
			own.Verb = schemas.Reverts
		}
		return []schemas.Effect{own}
	}
	own.Own["dropped"] = nil
	if thing(a.Former) != own.Thing && a.Former != nil {
		effects = append(effects, schemas.Effect{Verb: schemas.Releases, Thing: thing(a.Former)})
	}
	return append(effects, own)
}

func (AuthorizedKeys) UnderFormerName(effects []schemas.Effect) []schemas.Effect {
	if len(effects) != 2 || effects[0].Verb != schemas.Releases {
		return effects
	}
	effects[1].Thing = effects[0].Thing
	return effects[1:]
}
