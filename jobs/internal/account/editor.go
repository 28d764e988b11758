package account

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// editor is a way to change local accounts. Its callers have checked that the change can be made.
type editor interface {
	// addUser also reclaims what an earlier user of the name has left.
	addUser(ctx context.Context, u newUser) error
	// changeUser gives the files in the home directory the new ids too. It leaves the password alone.
	changeUser(ctx context.Context, from, to user, moveHome bool) error
	setPassword(ctx context.Context, u user, password string) error
	setAging(ctx context.Context, name string, settings []kinds.AgingSetting) error
	// removeUser also ends the user's memberships, and seals its belongings. It leaves the group of the same name, unless withGroup.
	removeUser(ctx context.Context, u user, withGroup bool) error

	addGroup(ctx context.Context, name string, gid *int64, system bool) error
	// renumberGroup takes along the users whose primary group it is.
	renumberGroup(ctx context.Context, g group, gid int64) error
	removeGroup(ctx context.Context, name string) error

	changeMembers(ctx context.Context, begin, end []membership) error
}

// newUser is an account to create. Without a gid it gets a new group of its own name.
type newUser struct {
	name                 string
	uid, gid             *int64
	comment, home, shell string
	password             string
	system, createHome   bool
	// hasHome says that the home is there already.
	hasHome bool
}

type membership struct{ user, group string }

// memberships puts each of users in each of groups.
func memberships(users, groups []string) (all []membership) {
	for _, user := range users {
		for _, group := range groups {
			all = append(all, membership{user, group})
		}
	}
	return all
}

// change is one converge: the accounts as it found them, and the means to edit them.
type change struct {
	host jobs.Job
	records
	editor
}

// regroup precedes a change to the ids or groups of users.
func (c change) regroup(users ...string) {
	for _, name := range users {
		if c.host.Regroups != nil {
			c.host.Regroups(name)
		}
	}
}

// usersOf lists all who are in a group.
func (r records) usersOf(name string) []string {
	g, _ := r.localGroup(name)
	users := slices.Clone(g.members)
	for _, u := range r.users {
		if u.gid == g.gid {
			users = append(users, u.name)
		}
	}
	return users
}

func (c change) setMembers(ctx context.Context, begin, end []membership) error {
	for _, m := range slices.Concat(begin, end) {
		c.regroup(m.user)
	}
	return c.changeMembers(ctx, begin, end)
}

func begin(ctx context.Context, host jobs.Job, table, name string) (change, error) {
	if err := jobs.RequireRoot(ctx, host, "change accounts"); err != nil {
		return change{}, err
	}
	found, err := read(ctx, host, name, jobs.Script(readScript, table, name, passwdFile+groupFile))
	if found.hasShadowUtils {
		return change{host, found, shadowUtils{host, found}}, err
	}
	return change{host, found, plainFiles{host, found}}, err
}

// checkCreation refuses an account that must not be made here.
func checkCreation(spec kinds.Account) error {
	const maxName = 32
	switch name := string(spec.Name); {
	case spec.IfMissing == kinds.FailMissing:
		return schemas.Failf(schemas.CodeNotFound,
			"came from a name service that no longer lists it; check that service, or use -replace to make a local account")
	case len(name) > maxName || strings.ContainsAny(name[:1], "+#~") || strings.Trim(name, ".") == "" || strings.ContainsFunc(name, unicode.IsSpace):
		return schemas.Failf(schemas.CodeInvalid,
			"is no name for a local account; choose one of at most %d bytes, without spaces, that starts with a letter", maxName)
	}
	return nil
}

// chooseID returns the wanted id, which must be free, or else the former one if that is.
func chooseID(ctx context.Context, host jobs.Host, database jobs.Database, attribute string, wanted, former *int64) (*int64, error) {
	id := cmp.Or(wanted, former)
	if id == nil {
		return nil, nil
	}
	holder, err := database.CurrentName(ctx, host, *id)
	switch {
	case err != nil || holder == "":
		return id, err
	case wanted == nil:
		return nil, nil
	}
	return nil, schemas.Failf(schemas.CodeHost, "%s %d belongs to %s; choose another, or leave %[1]s unset", attribute, *id, holder)
}

func errExternal(what string) error {
	return schemas.Failf(schemas.CodeUnsupported, "%s comes from a name service such as LDAP, not from this host's files; change it there", what)
}

// transact runs a script that is not cut short, whatever becomes of the job.
func transact(ctx context.Context, host jobs.Host, doing, script string) error {
	return run(ctx, host, doing, jobs.Command{Script: script})
}

// transactBriefly is transact for a script that goes through no user's files, and so takes moments.
func transactBriefly(ctx context.Context, host jobs.Host, doing, script string) error {
	return run(ctx, host, doing, jobs.Command{Script: script, Brief: true})
}

func run(ctx context.Context, host jobs.Host, doing string, command jobs.Command) error {
	const environment = `export LC_ALL=C PATH="$PATH:/usr/local/sbin:/usr/sbin:/sbin:/usr/bin:/bin"; `
	command.Script, command.Dir, command.Finish = environment+command.Script, "/", true
	output, err := host.Run(ctx, command)
	return cmp.Or(err, output.Err(doing))
}
