package kinds

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
)

// User is an account. What is unset is left to the system, and is not managed.
type User struct {
	Account
	UID *field.ID `json:"uid,omitempty" attr:"importable,filled"`
	// Group and GID name the primary group. If both are set they must agree.
	Group  field.AccountName             `json:"group,omitempty" attr:"importable,filled"`
	GID    *field.ID                     `json:"gid,omitempty" attr:"importable,filled,same_as=group"`
	Groups field.List[field.AccountName] `json:"groups,omitempty" attr:"importable"`
	// ExclusiveGroups leaves all other local groups. Without it only the Dropped are left.
	ExclusiveGroups bool                          `json:"exclusive_groups,omitempty" attr:"optional,prunes,setting"`
	Dropped         field.List[field.AccountName] `json:"dropped,omitempty"`
	// FormerGID is the id of the group that is made with a new account, if this one is free.
	FormerGID *field.ID `json:"former_gid,omitempty"`

	Home AccountPath `json:"home,omitempty" attr:"importable,filled"`
	// FormerHome is the home of a new account if none is wanted.
	FormerHome AccountPath `json:"former_home,omitempty"`
	// CreateHome, if true, keeps the home in existence. If nil, one is made with an account that is not System.
	CreateHome *bool        `json:"create_home,omitempty" attr:"optional,setting"`
	Shell      AccountPath  `json:"shell,omitempty" attr:"importable"`
	Comment    *PasswdField `json:"comment,omitempty" attr:"importable"`

	PasswordHash        PasswordHash `json:"password_hash_wo,omitempty" secret:"write-only" attr:"optional,unrecoverable,apply_only"`
	PasswordHashVersion *int64       `json:"password_hash_wo_version,omitempty" attr:"optional,apply_only"`
	// KeepPassword uses PasswordHash only for an account that has to be created.
	KeepPassword bool  `json:"keep_password,omitempty"`
	Locked       *bool `json:"locked,omitempty" attr:"importable"`
	// ReportPassword asks for UserState.PasswordDigest.
	ReportPassword bool `json:"report_password,omitempty"`
	Aging

	// The rest shape a removal.

	RemoveHome bool `json:"remove_home,omitempty" attr:"optional,setting"`
	// RemoveGroup says whether the group of the user's name goes too, provided
	// that nobody else is in it. If nil, it goes if it is the primary group.
	RemoveGroup *bool `json:"remove_group,omitempty"`
}

// UserState is what a host knows of a User.
type UserState struct {
	Exists bool   `json:"exists"`
	Name   string `json:"name,omitempty" attr:"never_null"`
	// External marks a user from a name service such as LDAP.
	External bool  `json:"external,omitempty"`
	UID      int64 `json:"uid" attr:"never_null"`
	GID      int64 `json:"gid" attr:"never_null"`
	// GroupNames are the names that GID has: one, as a rule.
	GroupNames []string `json:"group_names,omitempty"`
	// Groups are the local groups that list the user, sorted.
	Groups []string `json:"groups,omitempty"`
	// ExternalGroups is looked up only for an External user, or one who needs a group that is not local.
	ExternalGroups []string `json:"external_groups,omitempty"`
	// HasNamesake says that a local group has the user's name, even if the user does not exist.
	HasNamesake bool   `json:"has_namesake,omitempty"`
	Home        string `json:"home,omitempty" attr:"never_null"`
	// HomeMissing is looked for only if CreateHome is true.
	HomeMissing bool   `json:"home_missing,omitempty"`
	Shell       string `json:"shell,omitempty" attr:"never_null"`
	Comment     string `json:"comment,omitempty" attr:"never_null"`
	// Locked is nil if the password cannot be read.
	Locked *bool `json:"locked,omitempty"`
	// PasswordDigest is set if the spec has a hash or asks for it.
	PasswordDigest string `json:"password_digest,omitempty" secret:"reply"`
	// Aging is zero if /etc/shadow cannot be read, or the user is External.
	Aging
}

var _ = catalog.Register[User, UserState](catalog.Resource{
	Doc: "A user account. What is unset is left to the system and is not managed. With `host`, the attributes `uid`, `group`, `gid` and `home` always " +
		"tell what the host has, so that other resources can use them. Of a user from a name service such as LDAP, only the local groups can be changed.\n\n" +
		"Destroy deletes a user that the resource created, and the group that was made with it. The home stays unless `remove_home` is set. " +
		"So that the next account with the uid cannot read them, root gets the mailbox and the home directory, the latter with mode 0700; a user of the " +
		"same name gets them back with its crontab, whatever its ids are. That leaves out a home that other accounts or hosts share. " +
		"A user that it found or imported stays as it is now, but leaves the groups that the resource added, " +
		"and gets back its `expires`, `password_max_days` and `password_min_days`. A change of `name` replaces the resource. " +
		"A user who runs processes is not deleted and gets no new `uid` or `home`: that is an error, and no process is ended.\n\n" + accountPlatforms,
	ImportKey: "NAME",
	Leading:   []string{"name", "uid", "group", "gid"},
	Attributes: agingDocs.With(catalog.Docs{
		"name":  "The name.",
		"uid":   "The id. A change takes along the user's files in its home, its mailbox and its crontab, and no others.",
		"group": "The primary group, which must exist. Unset, a new user gets the group of its own name, which is created if need be.",
		"gid": "The primary group's id, in place of `group`. If both are set, they must agree. Where a `system_group` changes its id, use that " +
			"resource's `gid`: an unset one follows only at the next refresh.",
		"groups": "More groups that the user is in, which must exist. It leaves one that is taken off the list, and stays in all others. " +
			"If this is the login user, the next job over SSH has the new groups; on `local` that takes a new login.",
		"exclusive_groups": "Leave every local group that is not in `groups`. No `system_group` may then add the user to another.",
		"home":             "The home directory. A change moves it, if the old one is the user's own and the new one does not exist.",
		"create_home": "`true` creates the home from `/etc/skel` whenever it is missing, and `false` never creates or moves it. " +
			"Unset, it is created with a new user that is not `system`. A file in its place is an error.",
		"remove_home": "Delete the home with the user, if it is a directory that the user owns and that holds nobody else's home. " +
			"A host that is dropped keeps it.",
		"shell":   "The login shell.",
		"comment": "The full name or description, also known as GECOS.",
		"password_hash_wo": "A hash such as `openssl passwd -6` prints, or `*` for no password, which is what a new user has. " +
			"It stays out of the plan, the state, the history and every command line. It is written when the user is missing, when the password was changed on " +
			"the host, and when `password_hash_wo_version` changes. Writing another value under the same version is an error.",
		"password_hash_wo_version": "Change this to write a new `password_hash_wo`.",
		"locked": "Lock the password, as `usermod -L` does. SSH keys still work where sshd uses PAM. Unlocking a user who has no password leaves `*`, " +
			"never an empty password.",
	}),
})

var _ interface {
	catalog.Custom[UserState]
	schemas.CrossChecker
	schemas.Sparer
	schemas.Merger
	schemas.Editor
} = User{}

func (User) Kind() string { return "user" }

func (u User) Key() string { return u.key(u.UID) }

func (u User) CrossCheck() error { return u.crossCheck(u.UID) }

// GroupChanges lists the groups that the user has to join and to leave.
func (u User) GroupChanges(found UserState) (join, leave []string) {
	return lists.Without(u.Groups, slices.Concat(found.Groups, found.ExternalGroups)), surplus(found.Groups, u.Groups, u.Dropped, u.ExclusiveGroups)
}

func (u User) Drift(found UserState) []schemas.Drift {
	drift, settled := u.drift(found.Exists)
	if settled {
		return drift
	}
	join, leave := u.GroupChanges(found)
	drift = append(u.EntryDrift(found), membershipDrift(join, leave, "not in", "also in")...)
	if found.HomeMissing {
		drift = append(drift, "home missing")
	}
	return drift
}

// EntryDrift is the part of Drift that lies in the user's own entry.
func (u User) EntryDrift(found UserState) []schemas.Drift {
	var drift drifts
	locked := found.Locked != nil && *found.Locked
	otherGroup := u.GID != nil && int64(*u.GID) != found.GID || u.Group != "" && !slices.Contains(found.GroupNames, string(u.Group))
	drift.note(u.UID != nil && int64(*u.UID) != found.UID, schemas.Driftf("uid %d", found.UID))
	drift.note(otherGroup, schemas.Driftf("gid %d", found.GID))
	drift.note(u.Home != "" && string(u.Home) != found.Home, schemas.Driftf("home %s", found.Home))
	drift.note(u.Shell != "" && string(u.Shell) != found.Shell, schemas.Driftf("shell %s", found.Shell))
	drift.note(u.Comment != nil && string(*u.Comment) != found.Comment, "comment")
	drift.note(u.PasswordHash != "" && !u.KeepPassword && PasswordDigest(string(u.PasswordHash)) != found.PasswordDigest, schemas.DriftPassword)
	drift.note(u.Locked != nil && !*u.Locked && locked, "locked")
	drift.note(u.Locked != nil && *u.Locked && !locked, "not locked")
	for _, setting := range u.Pending(found.Aging) {
		drift = append(drift, schemas.Drift(setting.Name))
	}
	return drift
}

func (u User) Declare(change catalog.Change[UserState]) []schemas.Declaration {
	found, looked := change.Before, change.Looked
	user := schemas.Declaration{Thing: userThing(u.Name), Absent: u.Ensure == schemas.Absent}
	if user.Absent {
		return []schemas.Declaration{user}
	}
	user.Wants = wants(map[string]string{
		"uid": idText(u.UID), "group": string(u.Group), "gid": idText(u.GID), "home": string(u.Home), "shell": string(u.Shell),
	})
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
	user.Undo = stepIf(looked && !found.Exists, removal)
	removal.RemoveHome = true
	user.Purge = stepIf(u.RemoveHome, removal)

	join, leave := u.GroupChanges(found)
	for _, group := range lists.Without(leave, u.Dropped) {
		user.Displaces = append(user.Displaces, membershipThing(string(u.Name), group))
	}
	if u.ExclusiveGroups {
		user.Only = schemas.Range{Prefix: membershipThing(string(u.Name), "")}
	}
	all := append([]schemas.Declaration{user}, u.declareAging(found.Aging)...)
	for _, group := range lists.Unique(u.Groups) {
		leaving := User{Account: Account{Name: u.Name, IfMissing: SkipMissing}, Dropped: []string{group}}
		all = append(all, declareMembership(string(u.Name), group, looked && slices.Contains(join, group), leaving))
	}
	if looked && !found.Exists && !found.HasNamesake && u.Group == "" && u.GID == nil {
		all = append(all, schemas.Declaration{Thing: groupThing(u.Name), Incidental: true, Undo: removeUnusedGroup(u.Name)})
	}
	return all
}

func (u User) Sparing(declared func(string) bool) schemas.Spec {
	if len(u.Dropped) == 0 && u.Ensure != schemas.Absent {
		return nil
	}
	u.Dropped = lists.Except(u.Dropped, func(group string) bool { return declared(membershipThing(string(u.Name), group)) })
	if u.Ensure == schemas.Absent && declared(groupThing(u.Name)) {
		u.RemoveGroup = new(false)
	}
	return u
}

func (u User) Merge(other schemas.Spec) (schemas.Spec, bool) {
	more, isUser := other.(User)
	if !isUser || more.Name != u.Name || u.Ensure == schemas.Absent || more.Ensure == schemas.Absent {
		return nil, false
	}
	u.Dropped, u.Aging = slices.Concat(u.Dropped, more.Dropped), u.or(more.Aging)
	return u, true
}

func (u User) Effects(found UserState, _ catalog.Digester) []schemas.Effect {
	effect := u.effect("user", cmp.Or(found.Name, u.Key()), "uid", found.Exists)
	if effect.Verb == schemas.Sets && found.Exists {
		effect.Leave(u.UID == nil, "uid")
		effect.Leave(u.Group == "" && u.GID == nil, "group", "gid")
		effect.Leave(!u.ExclusiveGroups && len(u.Groups)+len(u.Dropped) == 0, "groups")
		effect.Leave(u.Home == "", "home")
		effect.Leave(u.Shell == "", "shell")
		effect.Leave(u.Comment == nil, "comment")
		effect.Leave(u.Locked == nil, "locked")
		effect.Leave(u.PasswordHash == "", "password_hash_wo")
		for _, setting := range u.Settings() {
			effect.Leave(setting.Days == "", setting.Name)
		}
	}
	if effect.Verb == schemas.Sets && u.Group == "" && u.GID == nil {
		effect.Learns["former_gid"] = "gid"
	}
	effect.Spares = []string{"password_hash_wo"}
	return []schemas.Effect{effect}
}

// PasswdField is what fits between two colons of /etc/passwd.
type PasswdField string

func (f PasswdField) Check() error {
	if strings.ContainsFunc(string(f), func(r rune) bool { return r == ':' || unicode.IsControl(r) }) {
		return errors.New("must not hold a colon, a line break or another control character, which /etc/passwd cannot store")
	}
	return schemas.CheckText(f)
}

// AccountPath is a home directory or a shell.
type AccountPath string

func (p AccountPath) Check() error { return cmp.Or(field.Path(p).Check(), PasswdField(p).Check()) }

// PasswordDigest stands for a password hash, locked or not, without giving it away.
func PasswordDigest(hash string) string { return schemas.Digest([]byte(strings.TrimLeft(hash, "!"))) }

var passwordHash = regexp.MustCompile(`^(\*|\$[0-9a-z][0-9a-z,=]*\$[0-9A-Za-z./$=,+_-]{8,})$`)

// PasswordHash is what crypt(3) makes, and never a password in clear. No error quotes it.
type PasswordHash string

func (h PasswordHash) Check() error {
	hash := string(h)
	switch {
	case strings.HasPrefix(hash, "!"):
		return errors.New(`must not start with "!"; set locked = true`)
	case hash != strings.TrimSpace(hash):
		return errors.New("starts or ends with white space; remove it, such as with trimspace()")
	case len(hash) > 1024 || !passwordHash.MatchString(hash):
		return errors.New(`must be a hash such as "openssl passwd -6" prints, not the password itself; or "*" for no password`)
	}
	return nil
}
