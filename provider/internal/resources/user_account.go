package resources

import (
	"cmp"
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

const accountPlatforms = "It works on Linux: through shadow-utils where the host has them, and otherwise, as with BusyBox, " +
	"in the account files themselves. It ran for real on Debian 12, and on Debian's BusyBox."

// firstRegularID is where the ids of people begin.
const firstRegularID = 1000

// account is what users and groups have in common.
type account struct {
	Name   types.String `tfsdk:"name"`
	Ensure types.String `tfsdk:"ensure"`
	System types.Bool   `tfsdk:"system"`
}

var accountAttributes = attributes{
	"name":   required("The name.", schemas.CheckAccountName),
	"ensure": ensureAttribute,
	"system": schema.BoolAttribute{
		Optional: true, Computed: true,
		MarkdownDescription: "Take the id from the range for services. It counts only when the account is created.",
	},
}

func accountNames(description string) schema.Attribute {
	return schema.ListAttribute{
		Optional: true, Computed: true, ElementType: types.StringType,
		MarkdownDescription: description, Validators: check.Each(schemas.CheckAccountName),
	}
}

func (a *account) Key() types.String { return a.Name }

func (a *account) Import(key string) error {
	a.Name = types.StringValue(key)
	return nil
}

// IsIrreversible is true since an account comes back with another id, and without its password.
func (*account) IsIrreversible() bool { return true }

func (a *account) isAbsent() bool { return ensureOf(a.Ensure) == schemas.Absent }

// fills reports whether a host will supply the attributes that are unset. The hosts of a fleet need not agree on them.
func (a *account) fills(plan *lifecycle.Planning) bool { return !plan.Fleet && !a.isAbsent() }

// continues reports whether the account is the one that prior saw, so that what was filled in still holds.
func (a *account) continues(plan *lifecycle.Planning, prior account) bool {
	return !plan.Moves && a.Name.Equal(prior.Name) && !a.Ensure.IsUnknown() && !prior.isAbsent()
}

// want gives a new account the id that the state shows, or else the one that it last had.
func (a *account) want(purpose lifecycle.Purpose, memo accountMemo, shownID types.Int64) kinds.Account {
	spec := kinds.Account{Name: a.Name.ValueString(), Ensure: ensureOf(a.Ensure)}
	if purpose == lifecycle.Apply && !a.isAbsent() {
		spec.System, spec.FormerID = a.System.ValueBool(), cmp.Or(knownID(shownID), memo.ID)
		if memo.External {
			spec.IfMissing = kinds.FailMissing
		}
	}
	return spec
}

// show reports whether the account is there as wanted, so that its other attributes mean something.
func (a *account) show(purpose lifecycle.Purpose, exists bool, id int64) bool {
	wanted := !a.isAbsent()
	if a.Ensure = presence(exists); purpose == lifecycle.Import {
		a.System = types.BoolValue(id < firstRegularID)
	}
	return wanted && exists
}

func knownID(id types.Int64) *int64 {
	if !isKnown(id) {
		return nil
	}
	return id.ValueInt64Pointer()
}

// planFilled plans an attribute that the host fills in if it is unset. The prior value stays
// while it holds: were a home unknown at every update, the files in it would be replaced.
func planFilled[T attr.Value](planned *T, prior T, holds bool, unknown T) {
	switch {
	case !(*planned).IsNull():
	case holds:
		*planned = prior
	default:
		*planned = unknown
	}
}

// settleFilled gives an attribute that the plan left unknown its value, or null if no host supplied one.
func settleFilled[T attr.Value](planned *T, found T, exists bool) {
	var null T
	switch {
	case !(*planned).IsUnknown():
	case exists:
		*planned = found
	default:
		*planned = null
	}
}

// isConfigured tells a wanted value from one that was filled in. A refresh
// of one host cannot, and needs none: Show writes down what it finds.
func isConfigured[Memo any](on lifecycle.On[Memo], name string) bool {
	return on.Fleet || on.Purpose == lifecycle.Apply && !on.Unset[name]
}

// soleState is what the host of a resource without hosts now holds.
func soleState[State any](report lifecycle.Report[State]) (state State) {
	if !report.Fleet && len(report.Members) == 1 {
		return report.States[report.Members[0]]
	}
	return state
}

// accountMemo is the account as the last apply left it.
type accountMemo struct {
	External bool   `json:"external,omitempty"`
	ID       *int64 `json:"id,omitempty"`
	// Listed are the groups or members of that apply.
	Listed []string `json:"listed,omitempty"`
}

// accountSighting is a user or a group at one moment.
type accountSighting struct {
	exists, external bool
	id               int64
	memberships      []string
}

func (m accountMemo) after(before, after accountSighting, listed []string, failed bool) accountMemo {
	switch {
	case !after.exists && before.exists:
		return accountMemo{}
	case !after.exists:
		return m
	case failed: // Any part of the change may have been made.
		listed = slices.Concat(m.Listed, kinds.Without(listed, before.memberships))
	}
	return accountMemo{External: after.external, ID: &after.id, Listed: kinds.Without(listed, nil)}
}

// dropped lists the memberships that were taken off the list. With the whole list gone, the host's record undoes those that it added.
func (m accountMemo) dropped(purpose lifecycle.Purpose, list types.List) []string {
	if purpose != lifecycle.Apply || list.IsNull() {
		return nil
	}
	return kinds.Without(m.Listed, texts(list))
}

// showMemberships keeps the user's order, and shows the memberships that others made only if they are to end.
func showMemberships(list *types.List, found, removable []string, all bool) {
	if list.IsNull() && !all {
		return
	}
	shown := slices.DeleteFunc(texts(*list), func(name string) bool { return !slices.Contains(found, name) })
	if all {
		shown = append(shown, kinds.Without(removable, shown)...)
	}
	*list = textList(shown)
}
