package resources

import (
	"slices"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform.local/tfsystem/provider/internal/check"
	"terraform.local/tfsystem/provider/internal/lifecycle"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

var userResource = lifecycle.Resource[user, kinds.User, kinds.UserState, userMemo](lifecycle.Definition{
	Name: "user",
	Description: "A user account. What is unset is left to the system and is not managed. With `host`, the attributes " +
		"`uid`, `group`, `gid` and `home` always tell what the host has, so that other resources can use them. " +
		"Of a user from a name service such as LDAP, only the local groups can be changed.\n\n" +
		"Destroy deletes a user that the resource created, and the group that was made with it. The home stays unless `remove_home` is set. " +
		"So that the next account with the uid cannot read them, root gets the mailbox and the home directory, the latter with mode 0700; " +
		"a user of the same name gets them back with its crontab, whatever its ids are. That leaves out a home that other accounts or hosts share. " +
		"A user that it found or imported stays as it is now, but leaves the groups that the resource added. " +
		"A change of `name` replaces the resource. A user who runs processes is not deleted and gets no new `uid` or `home`: " +
		"that is an error, and no process is ended.\n\n" + accountPlatforms,
	ImportKey: "NAME", FilledByHost: true,
	Attributes: merged(accountAttributes, attributes{
		"uid": accountID("The id. A change takes along the user's files in its home, its mailbox and its crontab, and no others."),
		"group": importable("The primary group, which must exist. Unset, a new user gets the group of its own name, which is created if need be.",
			schemas.CheckAccountName),
		"gid": accountID("The primary group's id, in place of `group`. If both are set, they must agree. " +
			"Where a `system_group` changes its id, use that resource's `gid`: an unset one follows only at the next refresh."),
		"groups": accountNames("More groups that the user is in, which must exist. It leaves one that is taken off the list, and stays in all others. " +
			"If this is the login user, the next job over SSH has the new groups; on `local` that takes a new login."),
		"exclusive_groups": flag("Leave every local group that is not in `groups`. No `system_group` may then add the user to another."),
		"home": importable("The home directory. A change moves it, if the old one is the user's own and the new one does not exist.",
			kinds.CheckAccountPath),
		"create_home": flag("`true` creates the home from `/etc/skel` whenever it is missing, and `false` never creates or moves it. " +
			"Unset, it is created with a new user that is not `system`. A file in its place is an error."),
		"remove_home": flag("Delete the home with the user, if it is a directory that the user owns and that holds nobody else's home. " +
			"A host that is dropped keeps it."),
		"shell":   importable("The login shell.", kinds.CheckAccountPath),
		"comment": importable("The full name or description, also known as GECOS.", kinds.CheckAccountField),
		"password_hash_wo": schema.StringAttribute{
			Optional: true, Sensitive: true, WriteOnly: true, Validators: check.String(kinds.CheckPasswordHash),
			MarkdownDescription: "A hash such as `openssl passwd -6` prints, or `*` for no password, which is what a new user has. " +
				"It stays out of the plan, the state, the history and every command line. It is written when the user is missing, " +
				"when the password was changed on the host, and when `password_hash_wo_version` changes. " +
				"Writing another value under the same version is an error.",
		},
		"password_hash_wo_version": schema.Int64Attribute{Optional: true, MarkdownDescription: "Change this to write a new `password_hash_wo`."},
		"locked": schema.BoolAttribute{
			Optional: true, Computed: true,
			MarkdownDescription: "Lock the password, as `usermod -L` does. SSH keys still work where sshd uses PAM. " +
				"Unlocking a user who has no password leaves `*`, never an empty password.",
		},
	}),
})

type user struct {
	account
	UID                 types.Int64  `tfsdk:"uid"`
	Group               types.String `tfsdk:"group"`
	GID                 types.Int64  `tfsdk:"gid"`
	Groups              types.List   `tfsdk:"groups"`
	ExclusiveGroups     types.Bool   `tfsdk:"exclusive_groups"`
	Home                types.String `tfsdk:"home"`
	CreateHome          types.Bool   `tfsdk:"create_home"`
	RemoveHome          types.Bool   `tfsdk:"remove_home"`
	Shell               types.String `tfsdk:"shell"`
	Comment             types.String `tfsdk:"comment"`
	PasswordHash        types.String `tfsdk:"password_hash_wo"`
	PasswordHashVersion types.Int64  `tfsdk:"password_hash_wo_version"`
	Locked              types.Bool   `tfsdk:"locked"`
}

type userMemo struct {
	accountMemo
	// OwnGroup is set for a user that we created, and says whether the group of its name came with it.
	OwnGroup *bool `json:"own_group,omitempty"`
	// Witness recognises the password that was written as Version.
	Witness string `json:"witness,omitempty"`
	Version *int64 `json:"version,omitempty"`
}

func (u *user) Plan(plan *lifecycle.Planning, prior *user) {
	if prior == nil {
		prior = &user{}
	} else {
		plan.ReplaceIfChanged("name", u.Name, prior.Name)
	}
	if !u.fills(plan) {
		return
	}
	same := u.continues(plan, prior.account)
	sameGroup := same && !prior.GID.IsNull() && (u.Group.IsNull() || u.Group.Equal(prior.Group)) && (u.GID.IsNull() || u.GID.Equal(prior.GID))
	planFilled(&u.UID, prior.UID, same && !prior.UID.IsNull(), types.Int64Unknown())
	planFilled(&u.Group, prior.Group, sameGroup, types.StringUnknown())
	planFilled(&u.GID, prior.GID, sameGroup, types.Int64Unknown())
	// A user that has gone missing comes back to the same home.
	planFilled(&u.Home, prior.Home, !plan.Moves && u.Name.Equal(prior.Name) && !u.Ensure.IsUnknown() && !prior.Home.IsNull(), types.StringUnknown())
}

func (u *user) Want(on lifecycle.On[userMemo]) (kinds.User, lifecycle.Need) {
	if u.isAbsent() {
		gone := kinds.Account{Name: u.Name.ValueString(), Ensure: schemas.Absent}
		return kinds.User{Account: gone, RemoveHome: u.RemoveHome.ValueBool(), RemoveGroup: on.Memo.OwnGroup}, lifecycle.IfDifferent
	}
	spec := kinds.User{
		Account: u.want(on.Purpose, on.Memo.accountMemo, u.UID),
		Groups:  texts(u.Groups), ExclusiveGroups: u.ExclusiveGroups.ValueBool(), Dropped: on.Memo.dropped(on.Purpose, u.Groups),
		CreateHome: u.CreateHome.ValueBoolPointer(), Shell: u.Shell.ValueString(), Comment: u.Comment.ValueStringPointer(),
		Locked: u.Locked.ValueBoolPointer(),
	}
	if isConfigured(on, "uid") {
		spec.UID = knownID(u.UID)
	}
	if isConfigured(on, "group") {
		spec.Group = u.Group.ValueString()
	}
	if isConfigured(on, "gid") {
		spec.GID = knownID(u.GID)
	}
	if isConfigured(on, "home") {
		spec.Home = u.Home.ValueString()
	}
	if on.Purpose != lifecycle.Apply {
		spec.ReportPassword, spec.RemoveHome = on.Memo.Witness != "", on.Purpose == lifecycle.Leave && u.RemoveHome.ValueBool()
		return spec, lifecycle.IfDifferent
	}

	if spec.Home == "" && kinds.CheckAccountPath(u.Home.ValueString()) == nil {
		spec.FormerHome = u.Home.ValueString()
	}
	spec.PasswordHash, spec.PasswordHashVersion = u.PasswordHash.ValueString(), u.PasswordHashVersion.ValueInt64Pointer()
	spec.KeepPassword = on.Memo.Witness != "" && types.Int64PointerValue(on.Memo.Version).Equal(u.PasswordHashVersion) &&
		!slices.Contains(on.Drift, "password")
	if spec.PasswordHash != "" && !spec.KeepPassword || u.UID.IsUnknown() || u.Group.IsUnknown() || u.GID.IsUnknown() || u.Home.IsUnknown() {
		return spec, lifecycle.Now
	}
	return spec, lifecycle.IfDifferent
}

func (*user) Remember(on lifecycle.On[userMemo], done lifecycle.Done[kinds.User, kinds.UserState]) userMemo {
	sighting := func(found kinds.UserState) accountSighting {
		return accountSighting{exists: found.Exists, external: found.External, id: found.UID, memberships: slices.Concat(found.Groups, found.ExternalGroups)}
	}
	memo, listed := on.Memo, done.Spec.Groups
	if on.Purpose == lifecycle.Import {
		listed = done.After.Groups
	}
	if done.Before.Exists && !done.After.Exists {
		return userMemo{}
	}
	memo.accountMemo = memo.after(sighting(done.Before), sighting(done.After), listed, done.Failed)
	if !done.Before.Exists && done.After.Exists && memo.OwnGroup == nil {
		memo.OwnGroup = new(!done.Before.HasNamesake && done.After.HasNamesake)
	}
	switch {
	case done.Failed:
	case done.Spec.PasswordHash == "":
		memo.Witness, memo.Version = "", nil
	case !done.Spec.KeepPassword || !done.Before.Exists:
		memo.Witness, memo.Version = witness(on.Salt, kinds.PasswordDigest(done.Spec.PasswordHash)), done.Spec.PasswordHashVersion
	}
	return memo
}

func (*user) Inspect(on lifecycle.On[userMemo], found kinds.UserState) []string {
	if on.Memo.Witness != "" && found.PasswordDigest != "" && witness(on.Salt, found.PasswordDigest) != on.Memo.Witness {
		return []string{"password"}
	}
	return nil
}

func (u *user) Show(on lifecycle.On[userMemo], found kinds.UserState) {
	if !u.show(on.Purpose, found.Exists, found.UID) {
		return
	}
	all := on.Purpose == lifecycle.Import
	u.UID, u.GID, u.Home = types.Int64Value(found.UID), types.Int64Value(found.GID), types.StringValue(found.Home)
	if !slices.Contains(found.GroupNames, u.Group.ValueString()) {
		u.Group = primaryGroupOf(found)
	}
	showMemberships(&u.Groups, slices.Concat(found.Groups, found.ExternalGroups), found.Groups, all || u.ExclusiveGroups.ValueBool())
	// A value that no configuration could hold is left out, for the next refresh sends what is shown here.
	if all || !u.Shell.IsNull() {
		u.Shell = textIfAccepted(found.Shell, kinds.CheckAccountPath)
	}
	if all || !u.Comment.IsNull() {
		u.Comment = textIfAccepted(found.Comment, kinds.CheckAccountField)
	}
	if all || !u.Locked.IsNull() {
		u.Locked = types.BoolPointerValue(found.Locked)
	}
}

func (u *user) Report(report lifecycle.Report[kinds.UserState], _ *diag.Diagnostics) {
	found := soleState(report)
	settleFilled(&u.UID, types.Int64Value(found.UID), found.Exists)
	settleFilled(&u.Group, primaryGroupOf(found), found.Exists)
	settleFilled(&u.GID, types.Int64Value(found.GID), found.Exists)
	settleFilled(&u.Home, types.StringValue(found.Home), found.Exists)
}

func primaryGroupOf(found kinds.UserState) types.String {
	if len(found.GroupNames) == 0 {
		return types.StringNull()
	}
	return types.StringValue(found.GroupNames[0])
}

func textIfAccepted(text string, accept func(string) error) types.String {
	if accept(text) != nil || !isText([]byte(text)) {
		return types.StringNull()
	}
	return types.StringValue(text)
}
