package account

import (
	"context"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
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
	if state = found.describeUser(name); !state.Exists || spec.Ensure == schemas.Absent {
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
	if !state.External && state.Locked == nil && (wantsDigest || spec.Locked != nil) {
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
	state.Groups, state.ExternalGroups = sorted(state.Groups), sorted(state.ExternalGroups)
	_, state.HasNamesake = r.localGroup(name)
	return state
}
