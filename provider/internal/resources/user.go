package resources

import (
	"cmp"
	"slices"

	"terraform.local/tfsystem/provider/internal/declare"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/provider/internal/query"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

type user struct {
	account[kinds.User, kinds.UserState, userMemo]
}

type userMemo struct {
	accountMemo
	// OwnGroup is set for a user that we created, and says whether the group of its name came with it.
	OwnGroup *bool `json:"own_group,omitempty"`
	secretMemo
}

func (u *user) Plan(plan *lifecycle.Planning) {
	u.Base.Plan(plan)
	if !u.fills(plan) {
		return
	}
	sameGroup := u.continues(plan, "gid") && (u.IsNull("group") || u.Stays(plan, "group")) && (u.IsNull("gid") || u.Stays(plan, "gid"))
	u.planFilled(plan, "uid", u.continues(plan, "uid"))
	u.planFilled(plan, "group", sameGroup)
	u.planFilled(plan, "gid", sameGroup)
	// A user that has gone missing comes back to the same home.
	u.planFilled(plan, "home", u.keepsName(plan) && !plan.Prior["home"].IsNull())
}

func (u *user) ToSpec(on lifecycle.On[userMemo]) (kinds.User, lifecycle.Need) {
	if u.IsAbsent() {
		return kinds.User{Account: u.Spec.Account, RemoveHome: u.Spec.RemoveHome, RemoveGroup: on.Memo.OwnGroup}, lifecycle.IfDifferent
	}
	spec, need := u.Base.ToSpec(on)
	spec.RemoveHome = spec.RemoveHome && on.Purpose == lifecycle.Leave
	if on.Purpose != lifecycle.Apply {
		spec.ReportPassword = on.Memo.Verifier != ""
		return spec, need
	}
	u.prepare(&spec.Account, on.Memo.accountMemo, u.Spec.UID)
	spec.Dropped = on.Memo.dropped(spec.Groups)
	if spec.Home == "" && u.Spec.Home.Check() == nil {
		spec.FormerHome = u.Spec.Home
	}
	spec.KeepPassword = on.Memo.verifierOf(spec.PasswordHashVersion) != "" && !slices.Contains(on.Drift, schemas.DriftPassword)
	if spec.PasswordHash != "" && !spec.KeepPassword {
		need = lifecycle.Now
	}
	return spec, need
}

func (*user) Remember(on lifecycle.On[userMemo], done lifecycle.Done[kinds.User, kinds.UserState]) userMemo {
	snapshot := func(found kinds.UserState) accountSnapshot {
		return accountSnapshot{exists: found.Exists, external: found.External, id: found.UID, memberships: slices.Concat(found.Groups, found.ExternalGroups)}
	}
	memo, listed := on.Memo, done.Spec.Groups
	if on.Purpose == lifecycle.Import {
		listed = done.After.Groups
	}
	if done.Before.Exists && !done.After.Exists {
		return userMemo{}
	}
	memo.accountMemo = memo.after(snapshot(done.Before), snapshot(done.After), listed, done.Failed)
	if !done.Before.Exists && done.After.Exists && memo.OwnGroup == nil {
		memo.OwnGroup = new(!done.Before.HasNamesake && done.After.HasNamesake)
	}
	switch {
	case done.Failed:
	case done.Spec.PasswordHash == "":
		memo.secretMemo = secretMemo{}
	case !done.Spec.KeepPassword || !done.Before.Exists:
		memo.secretMemo = secretMemo{lifecycle.Verifier(on.Salt, kinds.PasswordDigest(string(done.Spec.PasswordHash))), done.Spec.PasswordHashVersion}
	}
	return memo
}

func (u *user) Secret(memo userMemo) lifecycle.Secret {
	if u.Spec.PasswordHash == "" || u.IsAbsent() {
		return lifecycle.Secret{}
	}
	return lifecycle.Secret{
		Attribute: "password_hash_wo", Drift: schemas.DriftPassword, Digest: kinds.PasswordDigest(string(u.Spec.PasswordHash)),
		Verifier: memo.verifierOf(u.Spec.PasswordHashVersion),
	}
}

func (*user) Inspector(on lifecycle.On[userMemo]) func(kinds.UserState) []schemas.Drift {
	if on.Memo.Verifier == "" {
		return nil
	}
	return func(found kinds.UserState) []schemas.Drift {
		if found.PasswordDigest == "" {
			return nil
		}
		return on.Memo.drift(on.Salt, found.PasswordDigest, schemas.DriftPassword)
	}
}

func (u *user) FromState(on lifecycle.On[userMemo], found kinds.UserState) {
	spec, all := &u.Spec, on.Purpose == lifecycle.Import
	if !u.show(on.Purpose, &spec.Account, found.Exists, found.UID) {
		return
	}
	spec.UID, spec.GID, spec.Home = new(field.ID(found.UID)), new(field.ID(found.GID)), kinds.AccountPath(found.Home)
	if !slices.Contains(found.GroupNames, string(spec.Group)) {
		spec.Group = primaryGroupOf(found)
	}
	spec.Groups = shownMemberships(spec.Groups, slices.Concat(found.Groups, found.ExternalGroups), found.Groups, all || spec.ExclusiveGroups)
	// A value that no configuration could hold is left out, for the next refresh sends what is shown here.
	if all || spec.Shell != "" {
		if spec.Shell = kinds.AccountPath(found.Shell); spec.Shell.Check() != nil || !declare.IsText(found.Shell) {
			spec.Shell = ""
		}
	}
	if all || spec.Comment != nil {
		if spec.Comment = new(kinds.PasswdField(found.Comment)); spec.Comment.Check() != nil || !declare.IsText(found.Comment) {
			spec.Comment = nil
		}
	}
	if all || spec.Locked != nil {
		spec.Locked = found.Locked
	}
	if all && found.Expires.CheckConfig() == nil || spec.Expires != "" {
		spec.Expires = found.Expires
	}
	if all || spec.PasswordMaxDays != nil {
		spec.PasswordMaxDays = found.PasswordMaxDays
	}
	if all || spec.PasswordMinDays != nil {
		spec.PasswordMinDays = found.PasswordMinDays
	}
}

// Report settles what the plan has left unknown, which is zero until now.
func (u *user) Report(report lifecycle.Report[kinds.UserState]) {
	if found, _ := report.Single(); found.Exists {
		u.Spec.UID, u.Spec.GID = cmp.Or(u.Spec.UID, new(field.ID(found.UID))), cmp.Or(u.Spec.GID, new(field.ID(found.GID)))
		u.Spec.Home = cmp.Or(u.Spec.Home, kinds.AccountPath(found.Home))
		if !u.IsKnown("group") { // The plan may have kept a null, for an id that had no name.
			u.Spec.Group = primaryGroupOf(found)
		}
	}
}

func primaryGroupOf(found kinds.UserState) field.AccountName {
	return field.AccountName(cmp.Or(found.GroupNames...))
}

type userAnswer struct {
	kinds.UserState
	Local  bool              `json:"local"`
	Group  field.AccountName `json:"group"`
	Groups []string          `json:"groups" attr:"never_null"`
}

var userData = query.Data[accountQuestion, kinds.User, kinds.UserState, *userAnswer]{
	Name: "user",
	DataSource: accountData("user", "uid", catalog.Docs{
		"group":   "The primary group's name, or null if its id has none.",
		"gid":     "The primary group's id.",
		"groups":  "The user's other groups, sorted. For a local user, only the local ones.",
		"home":    "The home directory.",
		"shell":   "The login shell.",
		"comment": "The full name or description.",
		"locked":  "Whether the password is locked. Null for a user that is not local, and without the right to read `/etc/shadow`.",
	}),
	Ask: func(q accountQuestion) kinds.User { return kinds.User{Account: q.account(), UID: q.UID} },
	Answer: func(_ accountQuestion, found kinds.UserState, _ func(string)) (*userAnswer, error) {
		if !found.Exists {
			return nil, nil
		}
		groups := lists.Without(slices.Concat(found.Groups, found.ExternalGroups), found.GroupNames)
		slices.Sort(groups)
		return &userAnswer{found, !found.External, primaryGroupOf(found), groups}, nil
	},
}
