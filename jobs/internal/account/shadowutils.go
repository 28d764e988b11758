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
	command := jobs.Command{Script: belongingsOf(u.name) + "{ " + script + " && reclaim_as_listed; } </dev/null", Brief: !u.hasHome}
	if u.password != noPassword {
		chpasswd := passwordCommand(u.name, u.password)
		command.Script, command.Stdin = command.Script+" && "+chpasswd.Script, chpasswd.Stdin
	}
	return run(ctx, s.host, "create it", command)
}

// passwordCommand takes the hash on standard input, which keeps it off every command line.
func passwordCommand(name, password string) jobs.Command {
	return jobs.Command{Script: "chpasswd -e", Stdin: []byte(name + ":" + password + "\n"), Brief: true}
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
	return run(ctx, s.host, "change it", jobs.Command{Script: script, Brief: to.uid == from.uid && to.gid == from.gid && !moveHome})
}

// setPassword only locks or unlocks where that is enough, which keeps the password's age.
func (s shadowUtils) setPassword(ctx context.Context, u user, password string) error {
	switch {
	case password == lockMark+u.password:
		return transactBriefly(ctx, s.host, "lock it", jobs.Script("usermod -L -- %s", u.name))
	case lockMark+password == u.password:
		return transactBriefly(ctx, s.host, "unlock it", jobs.Script("usermod -U -- %s", u.name))
	}
	return run(ctx, s.host, "set its password", passwordCommand(u.name, password))
}

// removeUser cannot tell userdel whether to take the group with the user, so it looks afterwards.
func (s shadowUtils) removeUser(ctx context.Context, u user, withGroup bool) error {
	const listed = `listed() { while IFS=: read -r group _ || [ "$group" ]; do [ "$group" != "$name" ] || return 0; done </etc/group; false; }` + "\n"
	script := belongingsOf(u.name) + listed + s.found.sealCall(u) + ` && userdel -- "$name" || { reclaim_as_listed; false; }`
	if namesake, exists := s.found.localGroup(u.name); withGroup {
		script += ` && { ! listed || groupdel -- "$name"; }`
	} else if exists {
		script += jobs.Script(` && { listed || groupadd -o -g %s -- "$name"; }`, decimal(namesake.gid))
	}
	return transactBriefly(ctx, s.host, "delete it", script)
}

func (s shadowUtils) addGroup(ctx context.Context, name string, gid *int64, system bool) error {
	groupadd := options{"groupadd"}
	groupadd.addID("-g", gid)
	groupadd.add(system, "-r")
	return transactBriefly(ctx, s.host, "create it", groupadd.on(name))
}

func (s shadowUtils) renumberGroup(ctx context.Context, g group, gid int64) error {
	return transactBriefly(ctx, s.host, "change its gid", jobs.Script("groupmod -g %s -- %s", decimal(gid), g.name))
}

func (s shadowUtils) removeGroup(ctx context.Context, name string) error {
	return transactBriefly(ctx, s.host, "delete the group", jobs.Script("groupdel -- %s", name))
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
	return transactBriefly(ctx, s.host, "change the membership", strings.Join(steps, " &&\n"))
}
