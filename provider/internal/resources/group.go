package resources

import (
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas/kinds"
)

var groupResource = lifecycle.Resource[group, kinds.Group, kinds.GroupState, accountMemo](lifecycle.Definition{
	Name: "group",
	Description: "A group of users. One from a name service such as LDAP is accepted if it is as wanted, and is never changed.\n\n" +
		"Destroy deletes a group that the resource created, unless it is a user's primary group. " +
		"From one that it found or imported, it takes out the members that it added. A change of `name` replaces the resource.\n\n" +
		accountPlatforms,
	ImportKey: "NAME", FilledByHost: true,
	Attributes: merged(accountAttributes, attributes{
		"gid": accountID("The id. Unset, the host chooses it, and with `host` it is reported here. " +
			"A change takes along the users whose primary group this is, but no files."),
		"members": accountNames("Users that are in the group. They must exist: write `system_user.x.name` for one of the same configuration. " +
			"A user that is taken off the list leaves the group. Other members stay, so this works beside the `groups` of a `system_user`."),
		"exclusive_members": flag("Take out every member that is not in `members`. No `system_user` may then add another."),
	}),
})

type group struct {
	account
	GID              types.Int64 `tfsdk:"gid"`
	Members          types.List  `tfsdk:"members"`
	ExclusiveMembers types.Bool  `tfsdk:"exclusive_members"`
}

func (g *group) Plan(plan *lifecycle.Planning, prior *group) {
	if prior == nil {
		prior = &group{}
	} else {
		plan.ReplaceIfChanged("name", g.Name, prior.Name)
	}
	if g.fills(plan) {
		planFilled(&g.GID, prior.GID, g.continues(plan, prior.account) && !prior.GID.IsNull(), types.Int64Unknown())
	}
}

func (g *group) Want(on lifecycle.On[accountMemo]) (kinds.Group, lifecycle.Need) {
	spec := kinds.Group{Account: g.want(on.Purpose, on.Memo, g.GID)}
	if g.isAbsent() {
		return spec, lifecycle.IfDifferent
	}
	spec.Members, spec.ExclusiveMembers, spec.Dropped = texts(g.Members), g.ExclusiveMembers.ValueBool(), on.Memo.dropped(on.Purpose, g.Members)
	if g.GID.IsUnknown() {
		return spec, lifecycle.Now
	}
	if isConfigured(on, "gid") {
		spec.GID = knownID(g.GID)
	}
	return spec, lifecycle.IfDifferent
}

func (*group) Remember(on lifecycle.On[accountMemo], done lifecycle.Done[kinds.Group, kinds.GroupState]) accountMemo {
	sighting := func(found kinds.GroupState) accountSighting {
		return accountSighting{exists: found.Exists, external: found.External, id: found.GID, memberships: found.Members}
	}
	listed := done.Spec.Members
	if on.Purpose == lifecycle.Import {
		listed = done.After.Members
	}
	return on.Memo.after(sighting(done.Before), sighting(done.After), listed, done.Failed)
}

func (g *group) Show(on lifecycle.On[accountMemo], found kinds.GroupState) {
	if g.show(on.Purpose, found.Exists, found.GID) {
		g.GID = types.Int64Value(found.GID)
		showMemberships(&g.Members, found.Members, found.Members, on.Purpose == lifecycle.Import || g.ExclusiveMembers.ValueBool())
	}
}

func (g *group) Report(report lifecycle.Report[kinds.GroupState], _ *diag.Diagnostics) {
	found := soleState(report)
	settleFilled(&g.GID, types.Int64Value(found.GID), found.Exists)
}
