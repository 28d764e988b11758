package account

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// User runs a kinds.User.
var User = jobs.Convergent(observeUser, convergeUser)

// externalGroupsScript prints every group that the name service puts a user in.
const externalGroupsScript = `command -v getent >/dev/null || exit 0
ids=$(id -G -- %s 2>/dev/null) || [ "$ids" ] || exit 0
getent group $ids | sed 's/^/group:/'`

func observeUser(ctx context.Context, job jobs.Job, spec kinds.User) (state kinds.UserState, err error) {
	name := string(spec.Name)
	if name == "" {
		if name, err = jobs.Users.CurrentName(ctx, job, int64(*spec.UID)); err != nil || name == "" {
			return state, err
		}
	}
	script := jobs.Script(readScript, "passwd", name, groupFile)
	if spec.CreateHome != nil && *spec.CreateHome {
		script += homeScript
	}
	found, err := read(ctx, job, name, script)
	if err != nil {
		return state, err
	}
	state = found.describeUser(name)
	if !state.Exists || spec.Ensure == schemas.Absent {
		return state, nil
	}
	notLocal := func(name string) bool { _, local := found.localGroup(name); return !local }
	if state.External || len(state.GroupNames) == 0 || slices.ContainsFunc(spec.Groups, notLocal) {
		more, err := read(ctx, job, name, jobs.Script(externalGroupsScript, name))
		if err != nil {
			return state, err
		}
		found.groups = append(found.groups, slices.DeleteFunc(more.groups, func(g group) bool { return !notLocal(g.name) })...)
		state = found.describeUser(name)
	}

	wantsDigest := spec.PasswordHash != "" || spec.ReportPassword
	hidden := state.Locked == nil && (wantsDigest || spec.Locked != nil) || found.shadowHidden && spec.Aging != kinds.Aging{}
	if !state.External && hidden {
		return state, schemas.Failf(schemas.CodePermission, "cannot read %s: permission denied", shadowFile)
	}
	if u, _ := found.user(name); wantsDigest && !u.external {
		state.PasswordDigest = kinds.PasswordDigest(u.password)
	}
	return state, nil
}

// describeUser takes every external group in r for one of the user's.
func (r records) describeUser(name string) (state kinds.UserState) {
	if u, exists := r.user(name); exists {
		state = kinds.UserState{
			Exists: true, Name: name, External: u.external, UID: u.uid, GID: u.gid,
			Home: u.home, HomeMissing: r.homeMissing, Shell: u.shell, Comment: u.comment,
		}
		if !u.external && (!r.shadowHidden || u.password != inShadow) {
			state.Locked = new(strings.HasPrefix(u.password, lockMark))
		}
		if !u.external && !r.shadowHidden {
			state.Aging = parseAging(r.shadow[name])
		}
	}
	for _, g := range r.groups {
		if state.Exists && g.gid == state.GID {
			state.GroupNames = append(state.GroupNames, g.name)
		}
		if g.external {
			state.ExternalGroups = append(state.ExternalGroups, g.name)
		} else if slices.Contains(g.members, name) {
			state.Groups = append(state.Groups, g.name)
		}
	}
	state.Groups, state.ExternalGroups = lists.Sorted(state.Groups), lists.Sorted(state.ExternalGroups)
	_, state.HasNamesake = r.localGroup(name)
	return state
}

func convergeUser(ctx context.Context, job jobs.Job, spec kinds.User, found kinds.UserState) error {
	if drift := spec.EntryDrift(found); found.External && spec.Ensure != schemas.Absent && len(drift) > 0 {
		return errExternal("the user (" + schemas.JoinDrift(drift, ", ") + ")")
	} else if found.External && spec.Ensure == schemas.Absent {
		return errExternal("the user")
	}
	name := cmp.Or(found.Name, string(spec.Name))
	c, err := begin(ctx, job, "passwd", name)
	if err != nil {
		return err
	}
	current, exists := c.user(name)
	if exists != found.Exists {
		return schemas.Failf(schemas.CodeConflict, "something else changed the user at the same time; apply again")
	}
	if spec.Ensure == schemas.Absent {
		return c.deleteUser(ctx, job, spec, current)
	}

	join, leave := spec.GroupChanges(found)
	if err := c.checkJoin(ctx, spec, join, exists); err != nil {
		return err
	}
	aging := spec.Pending(found.Aging)
	if err := c.checkAging(ctx, aging); err != nil {
		return err
	}
	if !exists {
		err = c.createUser(ctx, spec)
	} else if !current.external {
		err = c.updateUser(ctx, spec, current, found)
	}
	if err == nil && len(aging) > 0 {
		err = c.setAging(ctx, name, aging)
	}
	if err != nil {
		return err
	}
	return c.setMembers(ctx, memberships([]string{name}, join), memberships([]string{name}, leave))
}

// checkJoin refuses, before anything is changed, a group that cannot be joined.
func (c change) checkJoin(ctx context.Context, spec kinds.User, groups []string, exists bool) error {
	for _, name := range groups {
		comesWithUser := !exists && name == string(spec.Name) && spec.Group == "" && spec.GID == nil
		if _, local := c.localGroup(name); local || comesWithUser {
			continue
		}
		return cmp.Or(jobs.Groups.Require(ctx, c.host, name), errExternal("the group "+name))
	}
	return nil
}

// primaryGroup returns the id of the wanted primary group, which must exist, or nil if none is wanted.
func (c change) primaryGroup(ctx context.Context, spec kinds.User) (*int64, error) {
	if spec.Group == "" {
		if spec.GID == nil {
			return nil, nil
		}
		name, err := jobs.Groups.CurrentName(ctx, c.host, int64(*spec.GID))
		if err == nil && name == "" {
			err = schemas.Failf(schemas.CodeNotFound, "the host has no group with gid %d; create it first, or correct gid", *spec.GID)
		}
		return (*int64)(spec.GID), err
	}
	gid, err := c.groupID(ctx, string(spec.Group))
	switch {
	case err != nil:
		return nil, err
	case gid == nil:
		return nil, jobs.Groups.NotFound(string(spec.Group))
	case spec.GID != nil && int64(*spec.GID) != *gid:
		return nil, schemas.Failf(schemas.CodeInvalid, "the group %s has gid %d, not %d; set only one of group and gid", spec.Group, *gid, *spec.GID)
	}
	return gid, nil
}

func (c change) groupID(ctx context.Context, name string) (*int64, error) {
	if g, local := c.localGroup(name); local {
		return &g.gid, nil
	}
	return jobs.Groups.Find(ctx, c.host, name)
}

func (c change) createUser(ctx context.Context, spec kinds.User) (err error) {
	if err := checkCreation(spec.Account); err != nil {
		return err
	}
	spec.KeepPassword = false
	u := newUser{
		name: string(spec.Name), comment: string(*cmp.Or(spec.Comment, new(kinds.PasswdField))), home: string(cmp.Or(spec.Home, spec.FormerHome)), shell: string(spec.Shell),
		password: nextPassword(spec, noPassword), system: spec.System, createHome: *cmp.Or(spec.CreateHome, new(!spec.System)),
	}
	if u.hasHome, err = checkHome(ctx, c.host, u.name, u.home, u.createHome); err != nil {
		return err
	}
	if u.uid, err = chooseID(ctx, c.host, jobs.Users, "uid", (*int64)(spec.UID), (*int64)(spec.FormerID)); err != nil {
		return err
	}
	if u.gid, err = c.primaryGroup(ctx, spec); err != nil {
		return err
	}
	if u.gid == nil {
		if u.gid, err = c.personalGroup(ctx, spec); err != nil {
			return err
		}
	}
	return c.addUser(ctx, u)
}

// personalGroup returns the id of the group of a new user's name, or nil if that is to be made with the user.
func (c change) personalGroup(ctx context.Context, spec kinds.User) (*int64, error) {
	if gid, err := c.groupID(ctx, string(spec.Name)); err != nil || gid != nil {
		return gid, err
	}
	gid, err := chooseID(ctx, c.host, jobs.Groups, "gid", nil, (*int64)(spec.FormerGID))
	if err != nil || gid == nil {
		return nil, err
	}
	return gid, c.addGroup(ctx, string(spec.Name), gid, spec.System)
}

func (c change) updateUser(ctx context.Context, spec kinds.User, current user, found kinds.UserState) (err error) {
	next := current
	next.home, next.shell = cmp.Or(string(spec.Home), current.home), cmp.Or(string(spec.Shell), current.shell)
	if spec.Comment != nil {
		next.comment = string(*spec.Comment)
	}
	if spec.UID != nil && int64(*spec.UID) != current.uid {
		if _, err := chooseID(ctx, c.host, jobs.Users, "uid", (*int64)(spec.UID), nil); err != nil {
			return err
		}
		next.uid = int64(*spec.UID)
	}
	if spec.GID != nil && int64(*spec.GID) != current.gid || spec.Group != "" && !slices.Contains(found.GroupNames, string(spec.Group)) {
		gid, err := c.primaryGroup(ctx, spec)
		if err != nil {
			return err
		}
		next.gid = *gid
	}
	if next.uid != current.uid || next.home != current.home {
		if err := c.awaitIdle(ctx, current, "change its uid or home"); err != nil {
			return err
		}
	}

	mayCreateHome := spec.CreateHome == nil || *spec.CreateHome
	if next.home != current.home || found.HomeMissing {
		if _, err := checkHome(ctx, c.host, next.name, next.home, mayCreateHome); err != nil {
			return err
		}
	}
	move := false
	if next.home != current.home && mayCreateHome {
		if move, err = c.canMoveHome(ctx, current, next.home); err != nil {
			return err
		}
	}
	if next.uid != current.uid || next.gid != current.gid {
		c.regroup(current.name)
	}
	if next != current {
		if err := c.changeUser(ctx, current, next, move); err != nil {
			return err
		}
	}
	if next.uid != current.uid || next.home != current.home {
		if err := reclaim(ctx, c.host, next); err != nil {
			return err
		}
	}
	if password := nextPassword(spec, current.password); password != current.password {
		if err := c.setPassword(ctx, current, password); err != nil {
			return err
		}
	}
	if spec.CreateHome != nil && *spec.CreateHome && (found.HomeMissing || next.home != current.home) {
		return createHome(ctx, c.host, next)
	}
	return nil
}

// deleteUser takes the home first, since afterwards a second attempt could not find it.
func (c change) deleteUser(ctx context.Context, job jobs.Job, spec kinds.User, u user) (err error) {
	if spec.RemoveHome {
		if spec.RemoveHome, err = mayRemoveHome(ctx, job, u); err != nil {
			return err
		}
	}
	if err := c.awaitIdle(ctx, u, "delete it"); err != nil {
		return err
	}
	if spec.RemoveHome {
		if err := c.removeHome(ctx, u); err != nil {
			return err
		}
	}
	namesake, exists := c.localGroup(u.name)
	shared := slices.ContainsFunc(c.users, func(other user) bool { return other.gid == namesake.gid && other.name != u.name })
	unused := exists && !shared && len(lists.Without(namesake.members, []string{u.name})) == 0
	return c.removeUser(ctx, u, unused && *cmp.Or(spec.RemoveGroup, new(namesake.gid == u.gid)))
}
