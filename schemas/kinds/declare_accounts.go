package kinds

import (
	"cmp"
	"slices"
	"strconv"

	"terraform.local/tfsystem/schemas"
)

func userThing(name string) string  { return schemas.ThingIn("", "user", name) }
func groupThing(name string) string { return schemas.ThingIn("", "group", name) }

func membershipThing(user, group string) string {
	return schemas.ThingIn(userThing(user), "member of", group)
}

// declareMembership is the same thing whether the user or the group lists it. leave ends it.
func declareMembership(user, group string, added bool, leave schemas.Spec) schemas.Declaration {
	return schemas.Declaration{
		Thing: membershipThing(user, group), Needs: []string{groupThing(group)}, Listed: true,
		Undo: schemas.StepIf(added, leave), Removal: schemas.StepOf(leave),
	}
}

// Declare implements Declarer.
func (u User) Declare(change schemas.Change) []schemas.Declaration {
	found, looked := change.Before.(UserState)
	user := schemas.Declaration{Thing: userThing(u.Name), Absent: u.Ensure == schemas.Absent}
	if user.Absent {
		return []schemas.Declaration{user}
	}
	user.Wants = wants{}.number("uid", u.UID).text("group", u.Group).number("gid", u.GID).text("home", u.Home).text("shell", u.Shell)
	if u.Comment != nil {
		user.Wants["comment"] = schemas.FingerprintOf(*u.Comment)
	}
	if u.Locked != nil {
		user.Wants["locked"] = strconv.FormatBool(*u.Locked)
	}
	if u.PasswordHash != "" {
		user.Wants["password"] = schemas.FingerprintOf(u.PasswordHash)
	}
	if u.GID == nil || u.Group != "" {
		user.Needs = []string{groupThing(cmp.Or(u.Group, u.Name))}
	}

	removal := User{Account: Account{Name: u.Name, Ensure: schemas.Absent}}
	user.Removal = schemas.StepOf(removal)
	removal.RemoveGroup = new(false) // That group is a thing of its own.
	user.Undo = schemas.StepIf(looked && !found.Exists, removal)
	removal.RemoveHome = true
	user.Purge = schemas.StepIf(u.RemoveHome, removal)

	join, leave := u.GroupChanges(found)
	for _, group := range Without(leave, u.Dropped) {
		user.Displaces = append(user.Displaces, membershipThing(u.Name, group))
	}
	if u.ExclusiveGroups {
		user.Only = schemas.Range{Prefix: membershipThing(u.Name, "")}
	}
	all := []schemas.Declaration{user}
	for _, group := range Without(u.Groups, nil) {
		leaving := User{Account: Account{Name: u.Name, IfMissing: SkipMissing}, Dropped: []string{group}}
		all = append(all, declareMembership(u.Name, group, looked && slices.Contains(join, group), leaving))
	}
	if looked && !found.Exists && !found.HasNamesake && u.Group == "" && u.GID == nil {
		all = append(all, schemas.Declaration{Thing: groupThing(u.Name), Incidental: true, Undo: removeUnusedGroup(u.Name)})
	}
	return all
}

// Sparing implements Sparer.
func (u User) Sparing(declared func(string) bool) schemas.Spec {
	if len(u.Dropped) == 0 && u.Ensure != schemas.Absent {
		return nil
	}
	u.Dropped = without(u.Dropped, func(group string) bool { return declared(membershipThing(u.Name, group)) })
	if u.Ensure == schemas.Absent && declared(groupThing(u.Name)) {
		u.RemoveGroup = new(false)
	}
	return u
}

// Merge implements Merger.
func (u User) Merge(other schemas.Spec) (schemas.Spec, bool) {
	more, isUser := other.(User)
	if !isUser || more.Name != u.Name || u.Ensure == schemas.Absent || more.Ensure == schemas.Absent {
		return nil, false
	}
	u.Dropped = slices.Concat(u.Dropped, more.Dropped)
	return u, true
}

func removeUnusedGroup(name string) *schemas.UndoStep {
	return schemas.StepOf(Group{Account: Account{Name: name, Ensure: schemas.Absent}, IfUnused: true})
}

// Declare implements Declarer.
func (g Group) Declare(change schemas.Change) []schemas.Declaration {
	found, looked := change.Before.(GroupState)
	group := schemas.Declaration{Thing: groupThing(g.Name), Absent: g.Ensure == schemas.Absent}
	if group.Absent {
		return []schemas.Declaration{group}
	}
	group.Wants = wants{}.number("gid", g.GID)
	if group.Removal = schemas.StepOf(Group{Account: Account{Name: g.Name, Ensure: schemas.Absent}}); looked && !found.Exists {
		group.Undo = removeUnusedGroup(g.Name)
	}
	join, leave := g.MemberChanges(found)
	for _, user := range Without(leave, g.Dropped) {
		group.Displaces = append(group.Displaces, membershipThing(user, g.Name))
	}
	if g.ExclusiveMembers {
		group.Only = schemas.Range{Prefix: userThing(""), Suffix: "//" + schemas.ThingIn("", "member of", g.Name)}
	}
	all := []schemas.Declaration{group}
	for _, user := range Without(g.Members, nil) {
		leaving := Group{Account: Account{Name: g.Name, IfMissing: SkipMissing}, Dropped: []string{user}}
		all = append(all, declareMembership(user, g.Name, looked && slices.Contains(join, user), leaving))
	}
	return all
}

// Sparing implements Sparer.
func (g Group) Sparing(declared func(string) bool) schemas.Spec {
	if len(g.Dropped) == 0 {
		return nil
	}
	g.Dropped = without(g.Dropped, func(user string) bool { return declared(membershipThing(user, g.Name)) })
	return g
}

// Merge implements Merger.
func (g Group) Merge(other schemas.Spec) (schemas.Spec, bool) {
	more, isGroup := other.(Group)
	if !isGroup || more.Name != g.Name || g.Ensure == schemas.Absent || more.Ensure == schemas.Absent {
		return nil, false
	}
	g.Dropped = slices.Concat(g.Dropped, more.Dropped)
	return g, true
}

// Leaves implements Leaver.
func (g Group) Leaves(found any) string {
	if state, _ := found.(GroupState); g.IfUnused && state.PrimaryOf != "" {
		return "it is the primary group of the user " + state.PrimaryOf
	}
	return ""
}
