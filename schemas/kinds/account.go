package kinds

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
)

// accountsLock covers the files that the account tools rewrite together.
func accountsLock() []string {
	return []string{"/etc/group", "/etc/gshadow", "/etc/passwd", "/etc/shadow"}
}

// IfMissing says what becomes of a wanted account that the host lacks. The zero value creates it.
type IfMissing string

// The other values of IfMissing.
const (
	// SkipMissing is for questions and undos. It lets an id stand for the name.
	SkipMissing IfMissing = "skip"
	// FailMissing is for an account from a name service, which may only be down.
	FailMissing IfMissing = "fail"
)

// Account is what the specs of users and groups have in common.
type Account struct {
	Name      string         `json:"name,omitempty"`
	Ensure    schemas.Ensure `json:"ensure,omitempty"`
	IfMissing IfMissing      `json:"if_missing,omitempty"`
	// System takes the id of a new account from the range for services.
	System bool `json:"system,omitempty"`
	// FormerID is the id that a new account gets if none is wanted and this one is free, so that its files are its own again.
	FormerID *int64 `json:"former_id,omitempty"`
}

// Locks implements Spec.
func (Account) Locks() []string { return accountsLock() }

func (a Account) key(id *int64) string {
	if a.Name == "" && id != nil {
		return strconv.FormatInt(*id, 10)
	}
	return a.Name
}

func (a Account) validate(id *int64) error {
	switch {
	case a.IfMissing != "" && a.IfMissing != SkipMissing && a.IfMissing != FailMissing:
		return schemas.Field("if_missing", fmt.Errorf("must be %q or %q", SkipMissing, FailMissing))
	case a.Name == "root" && a.Ensure == schemas.Absent:
		return schemas.Field("name", errors.New("is root, which is never deleted"))
	case a.Name == "" && id != nil && a.IfMissing == SkipMissing && a.Ensure != schemas.Absent:
		return a.Ensure.Check()
	}
	return cmp.Or(schemas.Field("name", schemas.CheckAccountName(a.Name)), schemas.Field("ensure", a.Ensure.Check()), schemas.Field("former_id", checkID(a.FormerID)))
}

func (a Account) drift(exists bool) (drift []string, settled bool) {
	if !exists && a.IfMissing == SkipMissing {
		return nil, true
	}
	return a.Ensure.Drift(exists)
}

// CheckAccountField accepts what fits between two colons of /etc/passwd.
func CheckAccountField(text string) error {
	if strings.ContainsFunc(text, func(r rune) bool { return r == ':' || unicode.IsControl(r) }) {
		return errors.New("must not hold a colon, a line break or another control character, which /etc/passwd cannot store")
	}
	return schemas.CheckText(text)
}

// CheckAccountPath accepts a home directory or a shell.
func CheckAccountPath(path string) error {
	return cmp.Or(schemas.CheckPath(path), CheckAccountField(path))
}

func checkAccountNames(attribute string, names []string) error {
	for _, name := range names {
		if err := schemas.CheckAccountName(name); err != nil {
			return schemas.Field(attribute, err)
		}
	}
	return nil
}

// Without returns the names that are not among others, once each.
func Without(names, others []string) (rest []string) {
	seen := make(map[string]bool, len(others))
	for _, name := range others {
		seen[name] = true
	}
	for _, name := range names {
		if !seen[name] {
			seen[name], rest = true, append(rest, name)
		}
	}
	return rest
}

// surplus lists the memberships that have to end.
func surplus(found, wanted, dropped []string, exclusive bool) []string {
	return slices.DeleteFunc(Without(found, wanted), func(name string) bool { return !exclusive && !slices.Contains(dropped, name) })
}

func membershipDrift(lacking, surplus []string, lacks, has string) (drift []string) {
	const shown = 5 // A fleet keeps this text for each host.
	list := func(names []string) string {
		if len(names) > shown {
			return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], " "), len(names)-shown)
		}
		return strings.Join(names, " ")
	}
	if len(lacking) > 0 {
		drift = append(drift, lacks+" "+list(lacking))
	}
	if len(surplus) > 0 {
		drift = append(drift, has+" "+list(surplus))
	}
	return drift
}
