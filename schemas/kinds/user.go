package kinds

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform.local/tfsystem/schemas"
)

// User is an account. What is unset is left to the system, and is not managed.
type User struct {
	Account
	UID *int64 `json:"uid,omitempty"`
	// Group and GID name the primary group. If both are set they must agree.
	Group  string   `json:"group,omitempty"`
	GID    *int64   `json:"gid,omitempty"`
	Groups []string `json:"groups,omitempty"`
	// ExclusiveGroups leaves all other local groups. Without it only the Dropped are left.
	ExclusiveGroups bool     `json:"exclusive_groups,omitempty"`
	Dropped         []string `json:"dropped,omitempty"`
	// FormerGID is the id of the group that is made with a new account, if this one is free.
	FormerGID *int64 `json:"former_gid,omitempty"`

	Home string `json:"home,omitempty"`
	// FormerHome is the home of a new account if none is wanted.
	FormerHome string `json:"former_home,omitempty"`
	// CreateHome, if true, keeps the home in existence. If nil, one is made with an account that is not System.
	CreateHome *bool   `json:"create_home,omitempty"`
	Shell      string  `json:"shell,omitempty"`
	Comment    *string `json:"comment,omitempty"`

	PasswordHash        string `json:"password_hash_wo,omitempty" secret:"write-only"`
	PasswordHashVersion *int64 `json:"password_hash_wo_version,omitempty"`
	// KeepPassword uses PasswordHash only for an account that has to be created.
	KeepPassword bool  `json:"keep_password,omitempty"`
	Locked       *bool `json:"locked,omitempty"`
	// ReportPassword asks for UserState.PasswordDigest.
	ReportPassword bool `json:"report_password,omitempty"`

	// The rest shape a removal.

	RemoveHome bool `json:"remove_home,omitempty"`
	// RemoveGroup says whether the group of the user's name goes too, provided
	// that nobody else is in it. If nil, it goes if it is the primary group.
	RemoveGroup *bool `json:"remove_group,omitempty"`
}

// UserState is what a host knows of a User.
type UserState struct {
	Exists bool   `json:"exists"`
	Name   string `json:"name,omitempty"`
	// External marks a user from a name service such as LDAP.
	External bool  `json:"external,omitempty"`
	UID      int64 `json:"uid"`
	GID      int64 `json:"gid"`
	// GroupNames are the names that GID has: one, as a rule.
	GroupNames []string `json:"group_names,omitempty"`
	// Groups are the local groups that list the user, sorted.
	Groups []string `json:"groups,omitempty"`
	// ExternalGroups is looked up only for an External user, or one who needs a group that is not local.
	ExternalGroups []string `json:"external_groups,omitempty"`
	// HasNamesake says that a local group has the user's name, even if the user does not exist.
	HasNamesake bool   `json:"has_namesake,omitempty"`
	Home        string `json:"home,omitempty"`
	// HomeMissing is looked for only if CreateHome is true.
	HomeMissing bool   `json:"home_missing,omitempty"`
	Shell       string `json:"shell,omitempty"`
	Comment     string `json:"comment,omitempty"`
	// Locked is nil if the password cannot be read.
	Locked *bool `json:"locked,omitempty"`
	// PasswordDigest is set if the spec has a hash or asks for it.
	PasswordDigest string `json:"password_digest,omitempty" secret:"reply"`
}

// PasswordDigest stands for a password hash, locked or not, without giving it away.
func PasswordDigest(hash string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.TrimLeft(hash, "!"))))
}

var passwordHash = regexp.MustCompile(`^(\*|\$[0-9a-z][0-9a-z,=]*\$[0-9A-Za-z./$=,+_-]{8,})$`)

// CheckPasswordHash accepts what crypt(3) makes, and so refuses a password in clear. Its errors never quote the value.
func CheckPasswordHash(hash string) error {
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

// Kind implements Spec.
func (User) Kind() string { return "user" }

// Key implements Spec.
func (u User) Key() string { return u.key(u.UID) }

// EndsLogin reports whether the change may alter the ids or groups of a user who is logged in.
func (u User) EndsLogin() bool {
	return u.UID != nil || u.GID != nil || u.Group != "" || u.ExclusiveGroups || len(u.Groups)+len(u.Dropped) > 0
}

// Validate implements Spec.
func (u User) Validate() error {
	return cmp.Or(
		u.validate(u.UID), schemas.Field("uid", checkID(u.UID)),
		schemas.Optional("group", u.Group, schemas.CheckAccountName), schemas.Field("gid", checkID(u.GID)), schemas.Field("former_gid", checkID(u.FormerGID)),
		checkAccountNames("groups", u.Groups), checkAccountNames("dropped", u.Dropped),
		schemas.Optional("home", u.Home, CheckAccountPath), schemas.Optional("former_home", u.FormerHome, CheckAccountPath),
		schemas.Optional("shell", u.Shell, CheckAccountPath), schemas.Optional("comment", *cmp.Or(u.Comment, new("")), CheckAccountField),
		schemas.Optional("password_hash_wo", u.PasswordHash, CheckPasswordHash),
	)
}

// GroupChanges lists the groups that the user has to join and to leave.
func (u User) GroupChanges(found UserState) (join, leave []string) {
	return Without(u.Groups, slices.Concat(found.Groups, found.ExternalGroups)), surplus(found.Groups, u.Groups, u.Dropped, u.ExclusiveGroups)
}

// Drift implements Wanted.
func (u User) Drift(found UserState) []string {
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
func (u User) EntryDrift(found UserState) (drift []string) {
	note := func(differs bool, what ...any) {
		if differs {
			drift = append(drift, fmt.Sprint(what...))
		}
	}
	locked := found.Locked != nil && *found.Locked
	note(u.UID != nil && *u.UID != found.UID, "uid ", found.UID)
	note(u.GID != nil && *u.GID != found.GID || u.Group != "" && !slices.Contains(found.GroupNames, u.Group), "gid ", found.GID)
	note(u.Home != "" && u.Home != found.Home, "home ", found.Home)
	note(u.Shell != "" && u.Shell != found.Shell, "shell ", found.Shell)
	note(u.Comment != nil && *u.Comment != found.Comment, "comment")
	note(u.PasswordHash != "" && !u.KeepPassword && PasswordDigest(u.PasswordHash) != found.PasswordDigest, "password")
	note(u.Locked != nil && !*u.Locked && locked, "locked")
	note(u.Locked != nil && *u.Locked && !locked, "not locked")
	return drift
}
