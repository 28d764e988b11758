package account_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// printsWords is Rig.Prints, with any run of white space as one space.
func printsWords(r rig.Rig, script, want string) {
	r.T.Helper()
	if got, err := r.Host.Run(script); err != nil || strings.Join(strings.Fields(got), " ") != want {
		r.T.Fatalf("%s: got %q (%v), want %q", script, got, err, want)
	}
}

func accountNamed(name string) kinds.Account { return kinds.Account{Name: field.AccountName(name)} }
func accountGone(name string) kinds.Account {
	return kinds.Account{Name: field.AccountName(name), Ensure: schemas.Absent}
}

func TestAccounts(t *testing.T) {
	for name, flavor := range map[string]lab.Flavor{"shadow-utils": lab.Debian, "busybox": lab.BusyBox} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t, lab.Options{Flavor: flavor})
			run := func(name string, test func(rig.Rig)) {
				t.Run(name, func(t *testing.T) { test(r.For(t)) })
			}
			run("changes in place", changesInPlace)
			run("passwords", passwords)
			run("refusals", refusals)
			run("busy user", busyUser)
			run("many at once", manyAtOnce)
			if flavor == lab.Debian {
				printsWords(r, "grpck -r", "")
				run("name service", nameService)
			} else {
				run("negative ids", negativeIDs)
			}
		})
	}
}

func changesInPlace(r rig.Rig) {
	const comment = `-x 'Zoë' $(touch /srv/ran) "%s" \n`
	r.Changes(kinds.Group{Account: accountNamed("wide"), GID: new(field.ID(4294967294))})
	u := kinds.User{Account: accountNamed("mover"), Home: "/srv/a b/home", Comment: new(kinds.PasswdField(comment)), Groups: []string{"users", "mover"}}
	r.Changes(u)
	printsWords(r, `cd "/srv/a b/home"; touch own root; chown mover:mover own; grep ^mover: /etc/passwd | cut -d: -f5; test ! -e /srv/ran`, comment)

	u.UID, u.Group, u.Home, u.Comment = new(field.ID(4294967293)), "wide", "/srv/new/home", new(kinds.PasswdField(""))
	u.Groups, u.ExclusiveGroups = []string{"adm"}, true
	r.Changes(u)
	printsWords(r, `test ! -e "/srv/a b/home"; cd /srv/new/home; stat -c %u:%g . own root; id -Gn mover`,
		"4294967293:4294967294 4294967293:4294967294 0:0 wide adm")
	r.Changes(kinds.Group{Account: accountNamed("wide"), GID: new(field.ID(7000))})
	printsWords(r, "id -g mover; rm -r /srv/new", "7000")
	u.CreateHome = new(true)
	r.Changes(u)
	printsWords(r, "stat -c %U:%G /srv/new/home; ls -A /srv/new", "mover:wide home")

	r.Refuses(kinds.Group{Account: accountGone("wide")}, "primary group of the user mover")
	r.Changes(kinds.User{Account: accountGone("mover"), RemoveHome: true, RemoveGroup: new(true)})
	printsWords(r, "ls -A /srv/new; ! grep -s mover /etc/passwd /etc/shadow /etc/group /etc/gshadow", "")

	// A group that was there first is used, and stays. A home that is not the user's is neither moved nor deleted.
	r.Changes(kinds.User{Account: accountNamed("wide"), Home: "/opt"})
	r.Changes(kinds.User{Account: accountNamed("wide"), Home: "/srv/elsewhere"})
	r.Changes(kinds.User{Account: accountNamed("wide"), Home: "/opt", GID: new(field.ID(7000))})
	r.Changes(kinds.User{Account: accountGone("wide"), RemoveHome: true, RemoveGroup: new(false)})
	printsWords(r, "stat -c %u /opt; test ! -e /srv/elsewhere; grep ^wide: /etc/group", "0 wide:x:7000:")
}

func passwords(r rig.Rig) {
	const hash, field = "$6$salt$HASH.MARKER", "grep ^secret: /etc/shadow | cut -d: -f2"
	// Each of these programs first writes down its command line and environment.
	// BusyBox's shell runs its own applets whatever is in PATH, so there they would see nothing.
	_, noTools := r.Host.Run("command -v useradd")
	if noTools == nil {
		printsWords(r, `for name in useradd usermod chpasswd awk cat env setsid; do
			printf '#!/bin/sh\n{ echo "$0 $*"; export -p; } >>/srv/calls\nexec %s "$@"\n' $(command -v $name) >/usr/local/sbin/$name
		done; chmod +x /usr/local/sbin/*`, "")
	}
	u := kinds.User{Account: accountNamed("secret"), PasswordHash: hash + "1", Locked: new(true)}
	r.Changes(u)
	printsWords(r, field, "!"+hash+"1")
	u.PasswordHash, u.Locked = hash+"2", nil
	r.Changes(u)
	printsWords(r, field, "!"+hash+"2")
	r.Changes(kinds.User{Account: u.Account, Locked: new(false)})
	printsWords(r, field, hash+"2")
	printsWords(r, `sed -i 's/^secret:[^:]*/secret:!/' /etc/shadow`, "")
	r.Changes(kinds.User{Account: u.Account, Locked: new(false)})
	printsWords(r, field, "*")
	if noTools == nil {
		printsWords(r, `grep -q 'chpasswd -e' /srv/calls && ! grep HASH.MARKER /srv/calls && chmod 666 /srv/calls`, "")
	}
}

func refusals(r rig.Rig) {
	const noGroup, noUser = `the host has no group named "ghost"; create it first`, `the host has no user named "ghost"; create it first`
	fresh := accountNamed("fresh")
	r.Refuses(kinds.User{Account: fresh, Group: "ghost"}, noGroup)
	r.Refuses(kinds.User{Account: fresh, Groups: []string{"adm", "ghost"}}, noGroup)
	r.Refuses(kinds.Dir{Path: "/srv/dir", Ownership: kinds.Ownership{Group: "ghost"}}, noGroup)
	r.Refuses(kinds.Group{Account: fresh, Members: []string{"ghost"}}, noUser)
	r.Refuses(kinds.User{Account: fresh, GID: new(field.ID(4242))}, "no group with gid 4242")
	r.Refuses(kinds.User{Account: fresh, Group: "adm", GID: new(field.ID(0))}, "set only one of group and gid")
	r.Refuses(kinds.User{Account: fresh, UID: new(field.ID(1))}, "uid 1 belongs to daemon")
	r.Refuses(kinds.Group{Account: fresh, GID: new(field.ID(0))}, "gid 0 belongs to root")
	r.Refuses(kinds.User{Account: accountNamed("+fresh")}, "no name for a local account")
	r.Refuses(kinds.User{Account: kinds.Account{Name: "fresh", IfMissing: kinds.FailMissing}}, "no longer lists it")
	r.Refuses(kinds.User{Account: accountGone("deploy")}, "while logged in as that user")

	unprivileged := r.As("deploy")
	unprivileged.Refuses(kinds.User{Account: fresh}, "permission denied for user deploy; set sudo = true")
	unprivileged.Refuses(kinds.User{Account: accountNamed("plain"), Locked: new(false)}, "cannot read /etc/shadow")
	printsWords(r, "! grep fresh /etc/passwd /etc/group", "")

	// Another login has just been told that there is no such user.
	file := kinds.File{Path: "/tmp/late", Ownership: kinds.Ownership{Owner: "ghost"}}
	other := r.As("root")
	other.Refuses(file, noUser)
	r.Changes(kinds.User{Account: kinds.Account{Name: "ghost", System: true}})
	other.Changes(file)
	printsWords(r, "test $(id -u ghost) -lt 1000 && test ! -e /home/ghost && stat -c %U /tmp/late", "ghost")
}

func busyUser(r rig.Rig) {
	r.Changes(kinds.User{Account: accountNamed("busy")})
	process := r.Host.Command(r.T.Context(), "busy", "sh", "-c", "touch /tmp/started; exec cat")
	input, err := process.StdinPipe()
	r.Must(err)
	r.Must(process.Start())
	r.AwaitFile("/tmp/started")
	removal := kinds.User{Account: accountGone("busy"), RemoveHome: true}
	r.Refuses(removal, "while it runs process")
	r.Changes(kinds.User{Account: accountNamed("busy"), Shell: "/bin/false", Group: "users"})
	printsWords(r, "stat -c %G /home/busy", "users")
	r.Must(input.Close())
	r.Must(process.Wait())
	r.Changes(removal)
}

func manyAtOnce(r rig.Rig) {
	const count = 6
	logins := []rig.Rig{r, r.As("root")}
	var requests []rig.Request
	for n := range count {
		requests = append(requests, logins[n%2].Request(schemas.Converge, kinds.User{Account: accountNamed(fmt.Sprint("many", n)), Groups: []string{"staff"}}))
	}
	for _, result := range r.DoAll(requests...) {
		r.ExpectStatus(result, schemas.Changed)
	}
	printsWords(r, `grep ^many /etc/passwd | cut -d: -f3 | sort -u | wc -l; grep ^staff: /etc/group | grep -o many | wc -l`, fmt.Sprint(count, count))
}

// nameService makes a second source of accounts: glibc's compat module, changed to read other files.
func nameService(r rig.Rig) {
	printsWords(r, `set -e; sed -i 's|/etc/passwd|/etc/far.pw|; s|/etc/group|/etc/fargr|' /usr/lib/*/libnss_compat.so.2
		echo 'far:x:9000:9000:Far:/home/far:/bin/sh' >/etc/far.pw
		printf '%s\n' 'far users:x:9000:' 'remote:x:9001:far,plain' >/etc/fargr
		sed -i 's/^\(passwd\|group\):.*/\1: files compat/' /etc/nsswitch.conf; id -G far`, "9000 9001")
	far := kinds.User{Account: accountNamed("far"), Group: "far users", Groups: []string{"remote", "adm"}, ExclusiveGroups: true}
	r.Changes(far)
	state := rig.Before[kinds.UserState](r, r.Observe(far))
	if !state.External || !slices.Equal(state.Groups, []string{"adm"}) || !slices.Equal(state.ExternalGroups, []string{"far users", "remote"}) {
		r.T.Errorf("got %+v", state)
	}
	r.Changes(kinds.User{Account: accountNamed("plain"), Group: "far users", Groups: []string{"remote"}})
	r.Changes(kinds.Group{Account: accountNamed("near"), Members: []string{"far"}})
	for _, spec := range []schemas.Spec{
		kinds.User{Account: far.Account, Shell: "/bin/bash"},
		kinds.User{Account: accountGone("far")},
		kinds.User{Account: accountNamed("careful"), Groups: []string{"remote"}},
		kinds.Group{Account: accountNamed("remote"), Members: []string{"careful"}},
	} {
		r.Refuses(spec, "comes from a name service")
	}
}

func negativeIDs(r rig.Rig) {
	printsWords(r, "echo minus:x:-2:-2::/:/bin/false >>/etc/passwd; echo minus:x:-2: >>/etc/group", "")
	question := kinds.User{Account: kinds.Account{IfMissing: kinds.SkipMissing}, UID: new(field.ID(4294967294))}
	state := rig.Before[kinds.UserState](r, r.Observe(question))
	if state.Name != "minus" || state.GID != 4294967294 || !slices.Equal(state.GroupNames, []string{"minus"}) {
		r.T.Errorf("got %+v", state)
	}
}
