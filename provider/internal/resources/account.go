package resources

import (
	"cmp"
	"slices"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// firstRegularID is where the ids of people begin.
const firstRegularID = 1000

var accountDocs = catalog.Docs{"system": "Take the id from the range for services. It counts only when the account is created."}

// account is what users and groups have in common.
type account[Spec schemas.Spec, State, Memo any] struct {
	declare.Base[Spec, State, Memo]
	System *bool `json:"system" attr:"importable"`
}

// IsIrreversible is true since an account comes back with another id, and without its password.
func (*account[_, _, _]) IsIrreversible() (is, canBe bool) { return true, true }

// fills reports whether a host will supply the attributes that are unset. The hosts of a fleet need not agree on them.
func (a *account[_, _, _]) fills(plan *lifecycle.Planning) bool { return !plan.Fleet && !a.IsAbsent() }

// keepsName reports whether the plan is for the name and the machine that the state has.
func (a *account[_, _, _]) keepsName(plan *lifecycle.Planning) bool {
	return !plan.Moves && a.Stays(plan, "name") && a.IsKnown("ensure")
}

// continues reports whether the account is the one that the state saw with the id of that name, so that what was filled in still holds.
func (a *account[_, _, _]) continues(plan *lifecycle.Planning, id string) bool {
	return a.keepsName(plan) && plan.Prior.Text("ensure") != string(schemas.Absent) && !plan.Prior[id].IsNull()
}

// planFilled plans an attribute that the host fills in if it is unset. The prior value stays
// while it holds: were a home unknown at every update, the files in it would be replaced.
func (a *account[_, _, _]) planFilled(plan *lifecycle.Planning, name string, holds bool) {
	switch {
	case !a.IsNull(name):
	case holds:
		a.Keep(plan, name)
	default:
		a.SetUnknown(name)
	}
}

// prepare gives a new account the id that the state shows, or else the one that it last had.
func (a *account[_, _, _]) prepare(spec *kinds.Account, memo accountMemo, shownID *field.ID) {
	spec.System, spec.FormerID = a.System != nil && *a.System, cmp.Or(shownID, memo.ID)
	if memo.External {
		spec.IfMissing = kinds.FailMissing
	}
}

// show reports whether the account is there as wanted, so that its other attributes mean something.
func (a *account[_, _, _]) show(purpose lifecycle.Purpose, spec *kinds.Account, exists bool, id int64) bool {
	spec.Ensure = schemas.EnsureOf(exists)
	if purpose == lifecycle.Import {
		a.System = new(id < firstRegularID)
	}
	return exists && !a.IsAbsent()
}

// accountMemo is the account as the last apply left it.
type accountMemo struct {
	External bool      `json:"external,omitempty"`
	ID       *field.ID `json:"id,omitempty"`
	// Listed are the groups or members of that apply.
	Listed []string `json:"listed,omitempty"`
}

// accountSnapshot is a user or a group at one moment.
type accountSnapshot struct {
	exists, external bool
	id               int64
	memberships      []string
}

func (m accountMemo) after(before, after accountSnapshot, listed []string, failed bool) accountMemo {
	switch {
	case !after.exists && before.exists:
		return accountMemo{}
	case !after.exists:
		return m
	case failed: // Any part of the change may have been made.
		listed = slices.Concat(m.Listed, lists.Without(listed, before.memberships))
	}
	return accountMemo{External: after.external, ID: new(field.ID(after.id)), Listed: lists.Unique(listed)}
}

// dropped lists the memberships that were taken off the list. With the whole list gone, the host's record undoes those that it added.
func (m accountMemo) dropped(list []string) []string {
	if list == nil {
		return nil
	}
	return lists.Without(m.Listed, list)
}

// shownMemberships keeps the user's order, and has the memberships that others made only if they are to end.
func shownMemberships(written, found, removable []string, all bool) []string {
	if written == nil && !all {
		return nil
	}
	shown := slices.DeleteFunc(append([]string{}, written...), func(name string) bool { return !slices.Contains(found, name) })
	if all {
		shown = append(shown, lists.Without(removable, shown)...)
	}
	return shown
}

// accountData describes the data source of a noun, whose id has the given name.
func accountData(noun, id string, outputs catalog.Docs) catalog.DataSource {
	return catalog.DataSource{
		Doc:    "Looks up a " + noun + " of a Linux host by name or by id, in its files and then in its name services.",
		Inputs: catalog.Docs{"name": "The name. Set this or `" + id + "`.", id: "The id. Set this or `name`."},
		Outputs: outputs.With(catalog.Docs{
			"exists": existsDoc,
			"name":   "The name.",
			"local":  "Whether it is in the host's own files, and not from a name service such as LDAP.",
			id:       "The id.",
		}),
	}
}

// accountQuestion is asked with one of the ids.
type accountQuestion struct {
	Name field.AccountName `json:"name" attr:"importable,one_of=uid|gid"`
	UID  *field.ID         `json:"uid" attr:"importable"`
	GID  *field.ID         `json:"gid" attr:"importable"`
}

func (q accountQuestion) account() kinds.Account {
	return kinds.Account{Name: q.Name, IfMissing: kinds.SkipMissing}
}
