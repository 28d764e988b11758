package keys

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nkeys"

	"terraform.local/tfsystem/broker/internal/durable"
)

// maxLogins keeps a roster within one NATS message.
const maxLogins = 3000

// Login is a key that logs in to NATS, and its owner.
type Login struct {
	// Name is a person's or a pipeline's, or else the role's.
	Name string `json:"name"`
	Role Role   `json:"role"`
	// Key is the public key.
	Key string `json:"key"`
	// Added is unset for a login that is known only from a list of users. A broker admits that one only if its own folder lists it.
	Added time.Time `json:"added,omitzero"`
	// Expires is when a login that rotation has replaced is to be revoked.
	Expires time.Time `json:"expires,omitzero"`
	// Revoked counts once it is set, so that no clock can delay or undo it.
	Revoked time.Time `json:"revoked,omitzero"`
}

// IsShared reports whether the login is a role's, and not a person's.
func (l Login) IsShared() bool { return l.Name == string(l.Role) }

// IsRevoked reports whether the login has ended for good.
func (l Login) IsRevoked() bool { return !l.Revoked.IsZero() }

func (l Login) check() error {
	switch {
	case !nkeys.IsValidPublicUserKey(l.Key):
		return errors.New("its key is not a NATS user's public key")
	case !slices.Contains(Roles, l.Role):
		return errors.New("its role is unknown")
	case !l.IsShared() && CheckName(l.Name) != nil:
		return errors.New("its name is not valid")
	}
	return nil
}

// A Roster has every login that a queue has known, by public key. Logins are only ever added and ended, so
// copies can be merged in any order, and an old one brings nothing back. No method changes its receiver.
type Roster map[string]Login

// rosterDocument is the stored form. It is one JSON object, so that a part of it does not parse.
type rosterDocument struct {
	Logins []Login `json:"logins"`
}

// ParseRoster reads what Encode wrote. It refuses a field that it does not know, which could be a damaged "revoked".
func ParseRoster(data []byte) (Roster, error) {
	var document rosterDocument
	decoder := json.NewDecoder(strings.NewReader(withoutBOM(data)))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&document); err != nil {
		return nil, fmt.Errorf("it is not a whole list of logins: %w", err)
	}
	if document.Logins == nil || decoder.More() {
		return nil, errors.New("it is not one list of logins")
	}
	roster := Roster{}
	for i, login := range document.Logins {
		if err := login.check(); err != nil {
			return nil, fmt.Errorf("login %d: %w", i+1, err)
		}
		roster.add(login)
	}
	return roster, nil
}

// Encode gives equal rosters the same bytes.
func (r Roster) Encode() []byte {
	var lines [][]byte
	for _, login := range r.Sorted() {
		line, _ := json.Marshal(login) // Its times came from JSON or from the clock.
		lines = append(lines, line)
	}
	return fmt.Appendf(nil, "{\"logins\": [\n%s\n]}\n", bytes.Join(lines, []byte(",\n")))
}

// Sorted lists the logins by name, the oldest first.
func (r Roster) Sorted() []Login {
	return slices.SortedFunc(maps.Values(r), func(a, b Login) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), a.Added.Compare(b.Added), cmp.Compare(a.Key, b.Key))
	})
}

// Merge returns all that the rosters know. Should they differ on a key's owner, the first to have added it is right.
func (r Roster) Merge(others ...Roster) Roster {
	merged := Roster{}
	maps.Copy(merged, r)
	for _, other := range others {
		for _, login := range other {
			merged.add(login)
		}
	}
	return merged
}

func (r Roster) add(login Login) {
	known, isKnown := r[login.Key]
	merged := known
	if !isKnown || known.Added.IsZero() && !login.Added.IsZero() {
		merged = login
	}
	merged.Expires, merged.Revoked = earliest(known.Expires, login.Expires), earliest(known.Revoked, login.Revoked)
	r[login.Key] = merged
}

func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Select returns the logins that are wanted.
func (r Roster) Select(wanted func(Login) bool) Roster {
	selected := Roster{}
	for key, login := range r {
		if wanted(login) {
			selected[key] = login
		}
	}
	return selected
}

// At returns the roster with the logins revoked that have expired by then.
func (r Roster) At(moment time.Time) Roster {
	result := r.Merge()
	for _, login := range r {
		if !login.IsRevoked() && !login.Expires.IsZero() && !login.Expires.After(moment) {
			login.Revoked = login.Expires
			result.add(login)
		}
	}
	return result
}

// Admitted returns the logins that may connect to a broker whose folder lists the given ones.
func (r Roster) Admitted(listed Roster) Roster {
	added := r.Select(func(login Login) bool { return !login.Added.IsZero() })
	return listed.Merge(added).Select(func(login Login) bool { return !r[login.Key].IsRevoked() })
}

// IsRelatedTo reports whether both rosters come from one set of keys.
func (r Roster) IsRelatedTo(other Roster) bool {
	for key := range other {
		if _, both := r[key]; both {
			return true
		}
	}
	return false
}

// Listed returns the logins in the lists of users of a broker's folder. Beside an error it returns those of the lists that are sound.
func (f Folder) Listed() (listed Roster, fault error) {
	listed = Roster{}
	for _, role := range Roles {
		users, err := f.Users(role)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("%w; this needs the folder broker, as tfsystem keys init made it", err)
		}
		fault = cmp.Or(fault, err)
		for _, key := range users {
			listed.add(Login{Name: string(role), Role: role, Key: key})
		}
	}
	return listed, fault
}

// Recorded returns the logins in the roster file of a broker's folder, which a new set does not have.
func (f Folder) Recorded() (Roster, error) {
	content, err := os.ReadFile(f.file(rosterFile))
	if errors.Is(err, fs.ErrNotExist) {
		return Roster{}, nil
	} else if err != nil {
		return nil, err
	}
	recorded, err := ParseRoster(content)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); restore it, or delete it and fetch the brokers' copy with tfsystem keys sync", f.file(rosterFile), err)
	}
	return recorded, nil
}

// Roster returns all that a broker's folder knows of logins.
func (f Folder) Roster() (Roster, error) {
	listed, err := f.Listed()
	if err != nil {
		return nil, err
	}
	recorded, err := f.Recorded()
	if err != nil {
		return nil, err
	}
	return recorded.Merge(listed).At(time.Now()), nil
}

// Roster returns all that the set knows of logins.
func (s Set) Roster() (Roster, error) { return s.Folder(Broker).Roster() }

// Record merges logins into the set's roster.
func (s Set) Record(logins Roster) error {
	roster, err := s.Roster()
	if err != nil {
		return err
	}
	return durable.Write(s.Folder(Broker).file(rosterFile), roster.Merge(logins).Encode())
}

// newLogin makes a key for which the roster has room.
func (r Roster) newLogin(name string, role Role) (seed string, login Login, err error) {
	if len(r) >= maxLogins {
		return "", login, fmt.Errorf("the queue has had %d logins, which is its limit; start over with a new set of keys", maxLogins)
	}
	seed, public, err := Generate(nkeys.CreateUser)
	login = Login{Name: name, Role: role, Key: public, Added: now()}
	// It must not seem older than a login from a machine whose clock is ahead.
	for _, earlier := range r {
		if earlier.Name == name && earlier.Added.After(login.Added) {
			login.Added = earlier.Added
		}
	}
	return seed, login, err
}

// change records an edit of each login.
func (s Set) change(logins Roster, edit func(*Login)) error {
	changed := Roster{}
	for _, login := range logins {
		edit(&login)
		changed.add(login)
	}
	return s.Record(changed)
}

func revoke(login *Login) { login.Revoked = now() }

func now() time.Time { return time.Now().UTC().Truncate(time.Second) }
