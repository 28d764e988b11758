package account

import (
	"context"
	"math"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/shellwords"
)

// shadowUtils edits accounts with useradd and its kin, so the host's own defaults, locks and audit log apply.
type shadowUtils struct {
	host  jobs.Host
	found records
}

// options is a command line in the making.
type options []string

func (o *options) add(wanted bool, words ...string) {
	if wanted {
		*o = append(*o, words...)
	}
}

func (o *options) addID(option string, id *int64) {
	if id != nil {
		*o = append(*o, option, decimal(*id))
	}
}

func (o *options) on(name string) string {
	return shellwords.Join(slices.Concat(*o, []string{"--", name})...)
}

func (s shadowUtils) addUser(ctx context.Context, u newUser) error {
	useradd := options{"useradd", "-p", noPassword}
	useradd.addID("-u", u.uid)
	useradd.addID("-g", u.gid)
	useradd.add(u.gid == nil, "-U")
	// lastlog and faillog are indexed by uid, and would grow to a terabyte.
	useradd.add(u.uid != nil && *u.uid > math.MaxUint16, "-l")
	useradd.add(u.system, "-r")
	useradd.add(u.comment != "", "-c", u.comment)
	useradd.add(u.home != "", "-d", u.home)
	useradd.add(u.shell != "", "-s", u.shell)
	useradd.add(u.createHome, "-m")
	useradd.add(!u.createHome, "-M")
	script := useradd.on(u.name)
	if u.createHome && u.home != "" {
		script = parentScript(u.home) + " && " + script
	}
	script = belongingsOf(u.name) + "{ " + script + " && reclaim_as_listed; } </dev/null"
	if u.password == noPassword {
		return transact(ctx, s.host, "create it", script)
	}
	return s.feedPassword(ctx, "create it", script+" && ", u.name, u.password)
}

// feedPassword runs chpasswd after a prefix. Standard input keeps the hash off every command line.
func (s shadowUtils) feedPassword(ctx context.Context, doing, prefix, name, password string) error {
	return transactWithInput(ctx, s.host, doing, prefix+"chpasswd -e", name+":"+password+"\n")
}

func (s shadowUtils) changeUser(ctx context.Context, from, to user, moveHome bool) error {
	usermod := options{"usermod"}
	usermod.add(to.uid != from.uid, "-u", decimal(to.uid))
	usermod.add(to.gid != from.gid, "-g", decimal(to.gid))
	usermod.add(to.comment != from.comment, "-c", to.comment)
	usermod.add(to.home != from.home, "-d", to.home)
	usermod.add(to.shell != from.shell, "-s", to.shell)
	usermod.add(moveHome, "-m")
	script := usermod.on(from.name)
	if moveHome {
		script = parentScript(to.home) + " && " + script
	}
	return transact(ctx, s.host, "change it", script)
}

// setPassword only locks or unlocks where that is enough, which keeps the password's age.
func (s shadowUtils) setPassword(ctx context.Context, u user, password string) error {
	switch {
	case password == lockMark+u.password:
		return transact(ctx, s.host, "lock it", jobs.Script("usermod -L -- %s", u.name))
	case lockMark+password == u.password:
		return transact(ctx, s.host, "unlock it", jobs.Script("usermod -U -- %s", u.name))
	}
	return s.feedPassword(ctx, "set its password", "", u.name, password)
}

// removeUser puts back the group that userdel may take with the user. It has no option against that.
func (s shadowUtils) removeUser(ctx context.Context, u user) error {
	script := belongingsOf(u.name) + s.found.sealCall(u) + jobs.Script(" && userdel -- %s || { reclaim_as_listed; false; }", u.name)
	if namesake, exists := s.found.localGroup(u.name); exists {
		script += jobs.Script(` && { cut -d: -f1 /etc/group | grep -qxF -e %s || groupadd -o -g %s -- %[1]s; }`, u.name, decimal(namesake.gid))
	}
	return transact(ctx, s.host, "delete it", script)
}

func (s shadowUtils) addGroup(ctx context.Context, name string, gid *int64, system bool) error {
	groupadd := options{"groupadd"}
	groupadd.addID("-g", gid)
	groupadd.add(system, "-r")
	return transact(ctx, s.host, "create it", groupadd.on(name))
}

func (s shadowUtils) renumberGroup(ctx context.Context, g group, gid int64) error {
	return transact(ctx, s.host, "change its gid", jobs.Script("groupmod -g %s -- %s", decimal(gid), g.name))
}

func (s shadowUtils) removeGroup(ctx context.Context, name string) error {
	return transact(ctx, s.host, "delete the group", jobs.Script("groupdel -- %s", name))
}

func (s shadowUtils) changeMembers(ctx context.Context, begin, end []membership) error {
	var steps []string
	for _, m := range begin {
		steps = append(steps, jobs.Script("gpasswd -a %s -- %s", m.user, m.group))
	}
	for _, m := range end {
		steps = append(steps, jobs.Script("gpasswd -d %s -- %s", m.user, m.group))
	}
	if len(steps) == 0 {
		return nil
	}
	return transact(ctx, s.host, "change the membership", strings.Join(steps, " &&\n"))
}
