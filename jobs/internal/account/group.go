package account

import (
	"context"
	"slices"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// Group runs a kinds.Group.
var Group = jobs.Convergent(observeGroup, convergeGroup)

func observeGroup(ctx context.Context, job jobs.Job, spec kinds.Group) (state kinds.GroupState, err error) {
	name := string(spec.Name)
	if name == "" {
		if name, err = jobs.Groups.CurrentName(ctx, job, int64(*spec.GID)); err != nil || name == "" {
			return state, err
		}
	}
	whole := ""
	if spec.IfUnused {
		whole = passwdFile
	}
	found, err := read(ctx, job, name, jobs.Script(readScript, "group", name, whole))
	if err != nil || len(found.groups) == 0 {
		return state, err
	}
	g := found.groups[0]
	state = kinds.GroupState{Exists: true, Name: name, External: g.external, GID: g.gid, Members: lists.Sorted(g.members)}
	if u, inUse := find(found.users, func(u user) bool { return u.gid == g.gid }); inUse && spec.IfUnused {
		state.PrimaryOf = u.name
	}
	return state, nil
}

func convergeGroup(ctx context.Context, job jobs.Job, spec kinds.Group, found kinds.GroupState) error {
	if found.External {
		return errExternal("the group")
	}
	name := string(spec.Name)
	if found.Exists {
		name = found.Name
	}
	c, err := begin(ctx, job, "group", name)
	if err != nil {
		return err
	}
	if spec.Ensure == schemas.Absent {
		if u, inUse := find(c.users, func(u user) bool { return u.gid == found.GID }); inUse && !c.hasAlias(name, found.GID) {
			return schemas.Failf(schemas.CodeHost, "is the primary group of the user %s; remove that user first, or give it another group", u.name)
		}
		c.regroup(found.Members...)
		return c.removeGroup(ctx, name)
	}

	join, leave := spec.MemberChanges(found)
	for _, member := range join {
		if _, local := c.user(member); !local {
			if err := jobs.Users.Require(ctx, job, member); err != nil {
				return err
			}
		}
	}
	if err := c.numberGroup(ctx, spec, found); err != nil {
		return err
	}
	return c.setMembers(ctx, memberships(join, []string{name}), memberships(leave, []string{name}))
}

// numberGroup creates the group, or corrects its id.
func (c change) numberGroup(ctx context.Context, spec kinds.Group, found kinds.GroupState) error {
	if found.Exists && (spec.GID == nil || int64(*spec.GID) == found.GID) {
		return nil
	}
	gid, err := chooseID(ctx, c.host, jobs.Groups, "gid", (*int64)(spec.GID), (*int64)(spec.FormerID))
	if err != nil {
		return err
	}
	if found.Exists {
		c.regroup(c.usersOf(found.Name)...)
		return c.renumberGroup(ctx, group{name: found.Name, gid: found.GID}, *gid)
	}
	if err := checkCreation(spec.Account); err != nil {
		return err
	}
	return c.addGroup(ctx, string(spec.Name), gid, spec.System)
}

func (r records) hasAlias(name string, gid int64) bool {
	return slices.ContainsFunc(r.groups, func(g group) bool { return g.gid == gid && g.name != name })
}
