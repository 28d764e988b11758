package kinds

import (
	"cmp"
	"slices"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
)

// IfMissing says what becomes of a wanted account that the host lacks. The zero value creates it.
type IfMissing string

// The other values of IfMissing.
const (
	// SkipMissing is for questions and undos. It lets an id stand for the name.
	SkipMissing IfMissing = "skip"
	// FailMissing is for an account from a name service, which may only be down.
	FailMissing IfMissing = "fail"
)

func (m IfMissing) Check() error { return field.CheckOneOf(m, SkipMissing, FailMissing) }

// Account is what the specs of users and groups have in common.
type Account struct {
	Name      field.AccountName `json:"name,omitempty" attr:"required,key"`
	Ensure    schemas.Ensure    `json:"ensure,omitempty" attr:"importable"`
	IfMissing IfMissing         `json:"if_missing,omitempty"`
	// System takes the id of a new account from the range for services.
	System bool `json:"system,omitempty"`
	// FormerID is the id that a new account gets if none is wanted and this one is free, so that its files are its own again.
	FormerID *field.ID `json:"former_id,omitempty"`
}

const accountPlatforms = "It works on Linux: through shadow-utils where the host has them, and otherwise, as with BusyBox, " +
	"in the account files themselves. It ran for real on Debian 12, and on Debian's BusyBox."

// Locks covers the files that the account tools rewrite together.
func (Account) Locks() []string {
	return []string{"/etc/group", "/etc/gshadow", "/etc/passwd", "/etc/shadow"}
}

func (Account) Edits() string { return "accounts" }

func (a Account) key(id *field.ID) string { return cmp.Or(string(a.Name), idText(id)) }

func (a Account) crossCheck(id *field.ID) error {
	switch byID := id != nil && a.IfMissing == SkipMissing && a.Ensure != schemas.Absent; {
	case a.Name == "root" && a.Ensure == schemas.Absent:
		return schemas.Invalidf("name", "is root, which is never deleted")
	case a.Name == "" && !byID:
		return schemas.Invalidf("name", "is required")
	}
	return nil
}

func (a Account) drift(exists bool) (drift []schemas.Drift, settled bool) {
	if !exists && a.IfMissing == SkipMissing {
		return nil, true
	}
	return a.Ensure.Drift(exists)
}

// surplus lists the memberships that have to end.
func surplus(found, wanted, dropped []string, exclusive bool) []string {
	return slices.DeleteFunc(lists.Without(found, wanted), func(name string) bool { return !exclusive && !slices.Contains(dropped, name) })
}

func membershipDrift(lacking, surplus []string, lacks, has string) (drift []schemas.Drift) {
	const shown = 5 // A fleet keeps this text for each host.
	if len(lacking) > 0 {
		drift = append(drift, schemas.Driftf("%s %s", lacks, lists.Abbreviate(lacking, " ", shown)))
	}
	if len(surplus) > 0 {
		drift = append(drift, schemas.Driftf("%s %s", has, lists.Abbreviate(surplus, " ", shown)))
	}
	return drift
}

func userThing[Name ~string](name Name) string { return schemas.ThingIn("", "user", name) }

func groupThing[Name ~string](name Name) string { return schemas.ThingIn("", "group", name) }

func membershipThing(user, group string) string {
	return schemas.ThingIn(userThing(user), "member of", group)
}

// declareMembership is the same thing whether the user or the group lists it. leave ends it.
func declareMembership(user, group string, added bool, leave schemas.Spec) schemas.Declaration {
	return schemas.Declaration{
		Thing: membershipThing(user, group), Needs: []string{groupThing(group)}, Listed: true,
		Undo: stepIf(added, leave), Removal: schemas.StepOf(leave),
	}
}

func removeUnusedGroup(name field.AccountName) *schemas.UndoStep {
	return schemas.StepOf(Group{Account: Account{Name: name, Ensure: schemas.Absent}, IfUnused: true})
}

// effect keeps the id that the host chose, since other specs may have it as a number.
func (a Account) effect(sort, name, idField string, exists bool) schemas.Effect {
	effect := schemas.Effect{Verb: a.Ensure.Verb(), Thing: schemas.ThingIn("", sort, name)}
	switch {
	case a.Ensure == schemas.Absent:
	case a.IfMissing == SkipMissing && !exists:
		effect.Verb = schemas.Releases
	default:
		effect.Own, effect.Learns = schemas.Fields{"dropped": nil}, map[string]string{"former_id": idField}
	}
	return effect
}
