package kinds

import (
	"cmp"
	"slices"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
)

// Group is a group of users.
type Group struct {
	Account
	GID     *field.ID                     `json:"gid,omitempty" attr:"importable,filled"`
	Members field.List[field.AccountName] `json:"members,omitempty" attr:"importable"`
	// ExclusiveMembers removes all other members. Without it only the Dropped are removed.
	ExclusiveMembers bool                          `json:"exclusive_members,omitempty" attr:"optional,prunes,setting"`
	Dropped          field.List[field.AccountName] `json:"dropped,omitempty"`
	// IfUnused makes a removal leave a user's primary group, as an undo must.
	IfUnused bool `json:"if_unused,omitempty"`
}

// GroupState is what a host knows of a Group.
type GroupState struct {
	Exists bool   `json:"exists"`
	Name   string `json:"name,omitempty"`
	// External marks a group from a name service such as LDAP.
	External bool  `json:"external,omitempty"`
	GID      int64 `json:"gid" attr:"never_null"`
	// Members are those that the group's entry lists, sorted. It need not list those whose primary group it is.
	Members []string `json:"members,omitempty" attr:"never_null"`
	// PrimaryOf answers IfUnused with a user.
	PrimaryOf string `json:"primary_of,omitempty"`
}

var _ = catalog.Register[Group, GroupState](catalog.Resource{
	Doc: "A group of users. One from a name service such as LDAP is accepted if it is as wanted, and is never changed.\n\n" +
		"Destroy deletes a group that the resource created, unless it is a user's primary group. From one that it found or imported, it takes out the " +
		"members that it added. A change of `name` replaces the resource.\n\n" + accountPlatforms,
	ImportKey: "NAME",
	Leading:   []string{"name", "gid"},
	Attributes: catalog.Docs{
		"name": "The name.",
		"gid": "The id. Unset, the host chooses it, and with `host` it is reported here. A change takes along the users whose primary group this is, " +
			"but no files.",
		"members": "Users that are in the group. They must exist: write `system_user.x.name` for one of the same configuration. " +
			"A user that is taken off the list leaves the group. Other members stay, so this works beside the `groups` of a `system_user`.",
		"exclusive_members": "Take out every member that is not in `members`. No `system_user` may then add another.",
	},
})

var _ interface {
	catalog.Custom[GroupState]
	catalog.Leaver[GroupState]
	schemas.CrossChecker
	schemas.Sparer
	schemas.Merger
	schemas.Editor
} = Group{}

func (Group) Kind() string { return "group" }

func (g Group) Key() string { return g.key(g.GID) }

func (g Group) CrossCheck() error { return g.crossCheck(g.GID) }

// MemberChanges lists the users that have to join and to leave.
func (g Group) MemberChanges(found GroupState) (join, leave []string) {
	return lists.Without(g.Members, found.Members), surplus(found.Members, g.Members, g.Dropped, g.ExclusiveMembers)
}

func (g Group) Drift(found GroupState) []schemas.Drift {
	if g.Leaves(found) != "" {
		return nil
	}
	drift, settled := g.drift(found.Exists)
	if settled {
		return drift
	}
	if g.GID != nil && int64(*g.GID) != found.GID {
		drift = append(drift, schemas.Driftf("gid %d", found.GID))
	}
	join, leave := g.MemberChanges(found)
	return append(drift, membershipDrift(join, leave, "lacks", "also has")...)
}

func (g Group) Declare(change catalog.Change[GroupState]) []schemas.Declaration {
	found, looked := change.Before, change.Looked
	group := schemas.Declaration{Thing: groupThing(g.Name), Absent: g.Ensure == schemas.Absent}
	if group.Absent {
		return []schemas.Declaration{group}
	}
	group.Wants = wants(map[string]string{"gid": idText(g.GID)})
	group.Removal = schemas.StepOf(Group{Account: Account{Name: g.Name, Ensure: schemas.Absent}})
	if looked && !found.Exists {
		group.Undo = removeUnusedGroup(g.Name)
	}
	join, leave := g.MemberChanges(found)
	for _, user := range lists.Without(leave, g.Dropped) {
		group.Displaces = append(group.Displaces, membershipThing(user, string(g.Name)))
	}
	if g.ExclusiveMembers {
		group.Only = schemas.Range{Prefix: userThing(""), Suffix: "//" + schemas.ThingIn("", "member of", g.Name)}
	}
	all := []schemas.Declaration{group}
	for _, user := range lists.Unique(g.Members) {
		leaving := Group{Account: Account{Name: g.Name, IfMissing: SkipMissing}, Dropped: []string{user}}
		all = append(all, declareMembership(user, string(g.Name), looked && slices.Contains(join, user), leaving))
	}
	return all
}

func (g Group) Sparing(declared func(string) bool) schemas.Spec {
	if len(g.Dropped) == 0 {
		return nil
	}
	g.Dropped = lists.Except(g.Dropped, func(user string) bool { return declared(membershipThing(user, string(g.Name))) })
	return g
}

func (g Group) Merge(other schemas.Spec) (schemas.Spec, bool) {
	more, isGroup := other.(Group)
	if !isGroup || more.Name != g.Name || g.Ensure == schemas.Absent || more.Ensure == schemas.Absent {
		return nil, false
	}
	g.Dropped = slices.Concat(g.Dropped, more.Dropped)
	return g, true
}

func (g Group) Leaves(found GroupState) string {
	if g.IfUnused && found.PrimaryOf != "" {
		return "it is the primary group of the user " + found.PrimaryOf
	}
	return ""
}

func (g Group) Effects(found GroupState, _ catalog.Digester) []schemas.Effect {
	effect := g.effect("group", cmp.Or(found.Name, g.Key()), "gid", found.Exists)
	if g.Leaves(found) != "" {
		effect.Verb = schemas.Reverts
	}
	if effect.Verb == schemas.Sets && found.Exists {
		effect.Leave(g.GID == nil, "gid")
		effect.Leave(!g.ExclusiveMembers && len(g.Members)+len(g.Dropped) == 0, "members")
	}
	return []schemas.Effect{effect}
}
