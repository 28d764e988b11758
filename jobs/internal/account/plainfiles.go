package account

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// plainFiles edits the account files of a host without shadow-utils. BusyBox's own
// applets are optional, cannot change an account, and refuse ids past a limit set at build time.
//
// Each file is replaced atomically. The one that an observation rests on goes last, so
// that a second attempt finishes what the first began.
type plainFiles struct {
	host  jobs.Host
	found records
}

// edit rewrites a file, if the host has it.
func (p plainFiles) edit(ctx context.Context, file string, edit func(table) table) error {
	entry, err := p.host.Inspect(ctx, file, jobs.Want{ContentUpTo: schemas.MaxEditedFile})
	if err != nil || entry.Type == schemas.Missing {
		return err
	}
	if entry.Content == nil {
		return schemas.Failf(schemas.CodeHost, "%s is not a file of at most 64 MiB; install shadow-utils", file)
	}
	before := parseTable(string(entry.Content)).String()
	after := edit(parseTable(before)).String()
	if after == before {
		return nil
	}
	if err := p.host.WriteFile(ctx, file, jobs.Write{Over: entry, Content: strings.NewReader(after), Size: int64(len(after))}); err != nil {
		return err
	}
	// Being a Change, this also drops the answers that Host.Lookup has kept.
	_, err = p.host.Change(ctx, "! command -v nscd >/dev/null || { nscd -i passwd; nscd -i group; }")
	return err
}

// editBoth edits a shadow file, and then the file that it belongs to.
func (p plainFiles) editBoth(ctx context.Context, shadow, file string, edit func(table) table) error {
	if err := p.edit(ctx, shadow, edit); err != nil {
		return err
	}
	return p.edit(ctx, file, edit)
}

// freeID picks an id as useradd does: the highest that is free for a service,
// and for a person the one after the highest in use, which no former user's files have.
func freeID(taken []int64, system bool) (int64, error) {
	const firstSystem, firstRegular, lastRegular = 100, 1000, 60000
	next, step := int64(firstRegular), int64(1)
	for _, id := range taken {
		if id >= next && id <= lastRegular {
			next = id + 1
		}
	}
	if system {
		next, step = firstRegular-1, -1
	} else if next > lastRegular {
		next = firstRegular
	}
	for id := next; id >= firstSystem && id <= lastRegular; id += step {
		if !slices.Contains(taken, id) {
			return id, nil
		}
	}
	return 0, schemas.Failf(schemas.CodeHost, "no id is free in the usual range; set uid or gid")
}

func (r records) ids() (uids, gids []int64) {
	for _, u := range r.users {
		uids = append(uids, u.uid)
	}
	for _, g := range r.groups {
		gids = append(gids, g.gid)
	}
	return uids, gids
}

func (p plainFiles) addUser(ctx context.Context, n newUser) (err error) {
	u := user{name: n.name, comment: n.comment, home: cmp.Or(n.home, "/home/"+n.name), shell: cmp.Or(n.shell, "/bin/sh")}
	uids, gids := p.found.ids()
	if n.uid != nil {
		u.uid = *n.uid
	} else if u.uid, err = freeID(uids, n.system); err != nil {
		return err
	}
	u.gid = *cmp.Or(n.gid, &u.uid)
	if n.gid == nil {
		if slices.Contains(gids, u.gid) {
			if u.gid, err = freeID(gids, n.system); err != nil {
				return err
			}
		}
		if err := p.addGroup(ctx, u.name, &u.gid, n.system); err != nil {
			return err
		}
	}
	if n.createHome {
		if err := createHome(ctx, p.host, u); err != nil {
			return err
		}
	}
	if err := reclaim(ctx, p.host, u); err != nil {
		return err
	}
	field, err := p.shadowPassword(ctx, u.name, n.password, true)
	if err != nil {
		return err
	}
	return p.edit(ctx, passwdFile, func(t table) table {
		return t.put(u.name, field, decimal(u.uid), decimal(u.gid), u.comment, u.home, u.shell)
	})
}

// shadowPassword stores a password in /etc/shadow if there is one, and returns the field for /etc/passwd.
func (p plainFiles) shadowPassword(ctx context.Context, name, password string, afresh bool) (field string, err error) {
	today, err := jobs.Must(ctx, p.host.Query, "read the date", `echo $(($(date +%s) / 86400))`)
	if err != nil {
		return "", err
	}
	// On a host whose clock starts at 1970, day 0 would mean "must be changed now".
	if today = strings.TrimSpace(today); today == "0" {
		today = ""
	}
	field = password
	err = p.edit(ctx, shadowFile, func(t table) table {
		field = inShadow
		i := t.index(name)
		if afresh || i < 0 {
			return t.put(name, password, today, "0", "99999", "7", "", "", "")
		}
		if unlocked(t[i][passwordField]) != unlocked(password) {
			t = t.set(name, changedField, today)
		}
		return t.set(name, passwordField, password)
	})
	return field, err
}

func (p plainFiles) setPassword(ctx context.Context, u user, password string) error {
	field, err := p.shadowPassword(ctx, u.name, password, false)
	if err != nil {
		return err
	}
	return p.edit(ctx, passwdFile, func(t table) table { return t.set(u.name, passwordField, field) })
}

func (p plainFiles) changeUser(ctx context.Context, from, to user, moveHome bool) error {
	if moveHome {
		script := parentScript(to.home) + jobs.Script(" && mv %s %s", path.Clean(from.home), path.Clean(to.home))
		if err := transact(ctx, p.host, "move the home directory", script); err != nil {
			return err
		}
	}
	moved := from
	moved.home = to.home
	owned, err := p.found.ownsHome(ctx, p.host, moved)
	if err != nil {
		return err
	}
	if owned && to.uid != from.uid {
		// -depth: the home itself, which says whose the files are, comes last.
		script := jobs.Script("find %s -xdev -depth -user %s -exec chown -h %s {} +", to.home, decimal(from.uid), decimal(to.uid))
		if err := transact(ctx, p.host, "give the home directory the new uid", script); err != nil {
			return err
		}
	}
	err = p.edit(ctx, passwdFile, func(t table) table {
		return t.set(to.name, idField, decimal(to.uid), decimal(to.gid), to.comment, to.home, to.shell)
	})
	if err != nil || !owned || to.gid == from.gid {
		return err
	}
	// The user may be at work in there, and could lead root elsewhere with a link. So it changes its own files, those that it can.
	script := jobs.Script("find %s -xdev -group %s -exec chgrp -h %s {} +", to.home, decimal(from.gid), decimal(to.gid))
	_, err = p.host.Run(ctx, jobs.Command{Script: script, User: to.name, Dir: "/", Finish: true})
	return err
}

func (p plainFiles) removeUser(ctx context.Context, u user, withGroup bool) error {
	end := memberships([]string{u.name}, p.found.describeUser(u.name).Groups)
	if err := p.changeMembers(ctx, nil, end); err != nil {
		return err
	}
	err := transact(ctx, p.host, "seal its home and mail", belongingsOf(u.name)+p.found.sealCall(u))
	if err == nil {
		err = p.editBoth(ctx, shadowFile, passwdFile, func(t table) table { return t.remove(u.name) })
	}
	if err != nil {
		_ = transact(ctx, p.host, "give back its home and mail", belongingsOf(u.name)+"reclaim_as_listed") // The first error is the one to report.
	} else if withGroup {
		err = p.removeGroup(ctx, u.name)
	}
	return err
}

func (p plainFiles) addGroup(ctx context.Context, name string, gid *int64, system bool) error {
	if gid == nil {
		_, gids := p.found.ids()
		free, err := freeID(gids, system)
		if err != nil {
			return err
		}
		gid = &free
	}
	if err := p.edit(ctx, gshadowFile, func(t table) table { return t.put(name, lockMark, "", "") }); err != nil {
		return err
	}
	return p.edit(ctx, groupFile, func(t table) table { return t.put(name, inShadow, decimal(*gid), "") })
}

func (p plainFiles) renumberGroup(ctx context.Context, g group, gid int64) error {
	err := p.edit(ctx, passwdFile, func(t table) table {
		for _, u := range p.found.users {
			if u.gid == g.gid {
				t = t.set(u.name, gidField, decimal(gid))
			}
		}
		return t
	})
	if err != nil {
		return err
	}
	return p.edit(ctx, groupFile, func(t table) table { return t.set(g.name, idField, decimal(gid)) })
}

func (p plainFiles) removeGroup(ctx context.Context, name string) error {
	return p.editBoth(ctx, gshadowFile, groupFile, func(t table) table { return t.remove(name) })
}

func (p plainFiles) changeMembers(ctx context.Context, begin, end []membership) error {
	if len(begin)+len(end) == 0 {
		return nil
	}
	return p.editBoth(ctx, gshadowFile, groupFile, func(t table) table {
		for i, m := range slices.Concat(begin, end) {
			t = t.setMember(m, i < len(begin))
		}
		return t
	})
}
