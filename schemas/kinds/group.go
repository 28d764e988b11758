package kinds

import (
	"cmp"
	"fmt"

	"terraform.local/tfsystem/schemas"
)

// Group is a group of users.
type Group struct {
	Account
	GID     *int64   `json:"gid,omitempty"`
	Members []string `json:"members,omitempty"`
	// ExclusiveMembers removes all other members. Without it only the Dropped are removed.
	ExclusiveMembers bool     `json:"exclusive_members,omitempty"`
	Dropped          []string `json:"dropped,omitempty"`
	// IfUnused makes a removal leave a user's primary group, as an undo must.
	IfUnused bool `json:"if_unused,omitempty"`
}

// GroupState is what a host knows of a Group.
type GroupState struct {
	Exists bool   `json:"exists"`
	Name   string `json:"name,omitempty"`
	// External marks a group from a name service such as LDAP.
	External bool  `json:"external,omitempty"`
	GID      int64 `json:"gid"`
	// Members are those that the group's entry lists, sorted. It need not list those whose primary group it is.
	Members []string `json:"members,omitempty"`
	// PrimaryOf answers IfUnused with a user.
	PrimaryOf string `json:"primary_of,omitempty"`
}

// Kind implements Spec.
func (Group) Kind() string { return "group" }

// Key implements Spec.
func (g Group) Key() string { return g.key(g.GID) }

// EndsLogin reports whether the change may alter the groups of a user who is logged in.
func (g Group) EndsLogin() bool {
	return g.Ensure == schemas.Absent || g.GID != nil || g.ExclusiveMembers || len(g.Members)+len(g.Dropped) > 0
}

// Validate implements Spec.
func (g Group) Validate() error {
	return cmp.Or(
		g.validate(g.GID), schemas.Field("gid", checkID(g.GID)),
		checkAccountNames("members", g.Members), checkAccountNames("dropped", g.Dropped),
	)
}

// MemberChanges lists the users that have to join and to leave.
func (g Group) MemberChanges(found GroupState) (join, leave []string) {
	return Without(g.Members, found.Members), surplus(found.Members, g.Members, g.Dropped, g.ExclusiveMembers)
}

// Drift implements Wanted.
func (g Group) Drift(found GroupState) []string {
	if g.Leaves(found) != "" {
		return nil
	}
	drift, settled := g.drift(found.Exists)
	if settled {
		return drift
	}
	if g.GID != nil && *g.GID != found.GID {
		drift = append(drift, fmt.Sprint("gid ", found.GID))
	}
	join, leave := g.MemberChanges(found)
	return append(drift, membershipDrift(join, leave, "lacks", "also has")...)
}
