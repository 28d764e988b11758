package worker_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// accountSite is a host on which jobs run through sudo.
type accountSite struct {
	*rig
	host *lab.Host
	root broker.Recipient
}

func newAccountSite(t *testing.T, flavor lab.Flavor) accountSite {
	site := accountSite{rig: newRig(t), host: labtest.Host(t, lab.Options{Flavor: flavor})}
	site.root = recipient(t, site.host, "deploy")
	site.root.Target.Sudo = true
	return site
}

func (s accountSite) changes(t *testing.T, spec schemas.Spec) {
	t.Helper()
	expectStatus(t, s.one(converge(spec, s.root)), schemas.Changed)
}

func (s accountSite) refuses(t *testing.T, spec schemas.Spec, words string) {
	t.Helper()
	if failure := s.one(converge(spec, s.root)).Failure; failure == nil || !strings.Contains(failure.Message, words) {
		t.Fatalf("%+v: got %#v, want an error with %q", spec, failure, words)
	}
}

func (s accountSite) prints(t *testing.T, script, want string) {
	t.Helper()
	if got, err := s.host.Run(script); err != nil || strings.Join(strings.Fields(got), " ") != want {
		t.Fatalf("%s: got %q (%v), want %q", script, got, err, want)
	}
}

func accountNamed(name string) kinds.Account { return kinds.Account{Name: name} }
func accountGone(name string) kinds.Account {
	return kinds.Account{Name: name, Ensure: schemas.Absent}
}

func TestAccounts(t *testing.T) {
	for name, flavor := range map[string]lab.Flavor{"shadow-utils": lab.Debian, "busybox": lab.BusyBox} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := newAccountSite(t, flavor)
			t.Run("changes in place", site.changesInPlace)
			t.Run("passwords", site.passwords)
			t.Run("refusals", site.refusals)
			t.Run("busy user", site.busyUser)
			t.Run("many at once", site.manyAtOnce)
			if flavor == lab.Debian {
				site.prints(t, "grpck -r", "")
				t.Run("name service", site.nameService)
			} else {
				t.Run("negative ids", site.negativeIDs)
			}
		})
	}
}

func (s accountSite) changesInPlace(t *testing.T) {
	const comment = `-x 'Zoë' $(touch /srv/ran) "%s" \n`
	s.changes(t, kinds.Group{Account: accountNamed("wide"), GID: new(int64(4294967294))})
	u := kinds.User{Account: accountNamed("mover"), Home: "/srv/a b/home", Comment: new(comment), Groups: []string{"users", "mover"}}
	s.changes(t, u)
	s.prints(t, `cd "/srv/a b/home"; touch own root; chown mover:mover own; grep ^mover: /etc/passwd | cut -d: -f5; test ! -e /srv/ran`, comment)

	u.UID, u.Group, u.Home, u.Comment = new(int64(4294967293)), "wide", "/srv/new/home", new("")
	u.Groups, u.ExclusiveGroups = []string{"adm"}, true
	s.changes(t, u)
	s.prints(t, `test ! -e "/srv/a b/home"; cd /srv/new/home; stat -c %u:%g . own root; id -Gn mover`,
		"4294967293:4294967294 4294967293:4294967294 0:0 wide adm")
	s.changes(t, kinds.Group{Account: accountNamed("wide"), GID: new(int64(7000))})
	s.prints(t, "id -g mover; rm -r /srv/new", "7000")
	u.CreateHome = new(true)
	s.changes(t, u)
	s.prints(t, "stat -c %U:%G /srv/new/home; ls -A /srv/new", "mover:wide home")

	s.refuses(t, kinds.Group{Account: accountGone("wide")}, "primary group of the user mover")
	s.changes(t, kinds.User{Account: accountGone("mover"), RemoveHome: true, RemoveGroup: new(true)})
	s.prints(t, "ls -A /srv/new; ! grep -s mover /etc/passwd /etc/shadow /etc/group /etc/gshadow", "")

	// A group that was there first is used, and stays. A home that is not the user's is neither moved nor deleted.
	s.changes(t, kinds.User{Account: accountNamed("wide"), Home: "/opt"})
	s.changes(t, kinds.User{Account: accountNamed("wide"), Home: "/srv/elsewhere"})
	s.changes(t, kinds.User{Account: accountNamed("wide"), Home: "/opt", GID: new(int64(7000))})
	s.changes(t, kinds.User{Account: accountGone("wide"), RemoveHome: true, RemoveGroup: new(false)})
	s.prints(t, "stat -c %u /opt; test ! -e /srv/elsewhere; grep ^wide: /etc/group", "0 wide:x:7000:")
}

func (s accountSite) passwords(t *testing.T) {
	const hash, field = "$6$salt$HASH.MARKER", "grep ^secret: /etc/shadow | cut -d: -f2"
	// Each of these programs first writes down its command line and environment.
	// BusyBox's shell runs its own applets whatever is in PATH, so there they would see nothing.
	_, noTools := s.host.Run("command -v useradd")
	if noTools == nil {
		s.prints(t, `for name in useradd usermod chpasswd awk cat env setsid; do
			printf '#!/bin/sh\n{ echo "$0 $*"; export -p; } >>/srv/calls\nexec %s "$@"\n' $(command -v $name) >/usr/local/sbin/$name
		done; chmod +x /usr/local/sbin/*`, "")
	}
	u := kinds.User{Account: accountNamed("secret"), PasswordHash: hash + "1", Locked: new(true)}
	s.changes(t, u)
	s.prints(t, field, "!"+hash+"1")
	u.PasswordHash, u.Locked = hash+"2", nil
	s.changes(t, u)
	s.prints(t, field, "!"+hash+"2")
	s.changes(t, kinds.User{Account: u.Account, Locked: new(false)})
	s.prints(t, field, hash+"2")
	s.prints(t, `sed -i 's/^secret:[^:]*/secret:!/' /etc/shadow`, "")
	s.changes(t, kinds.User{Account: u.Account, Locked: new(false)})
	s.prints(t, field, "*")
	if noTools == nil {
		s.prints(t, `grep -q 'chpasswd -e' /srv/calls && ! grep HASH.MARKER /srv/calls && chmod 666 /srv/calls`, "")
	}
}

func (s accountSite) refusals(t *testing.T) {
	const noGroup, noUser = `the host has no group named "ghost"; create it first`, `the host has no user named "ghost"; create it first`
	fresh := accountNamed("fresh")
	s.refuses(t, kinds.User{Account: fresh, Group: "ghost"}, noGroup)
	s.refuses(t, kinds.User{Account: fresh, Groups: []string{"adm", "ghost"}}, noGroup)
	s.refuses(t, kinds.Dir{Path: "/srv/dir", Ownership: kinds.Ownership{Group: "ghost"}}, noGroup)
	s.refuses(t, kinds.Group{Account: fresh, Members: []string{"ghost"}}, noUser)
	s.refuses(t, kinds.User{Account: fresh, GID: new(int64(4242))}, "no group with gid 4242")
	s.refuses(t, kinds.User{Account: fresh, Group: "adm", GID: new(int64(0))}, "set only one of group and gid")
	s.refuses(t, kinds.User{Account: fresh, UID: new(int64(1))}, "uid 1 belongs to daemon")
	s.refuses(t, kinds.Group{Account: fresh, GID: new(int64(0))}, "gid 0 belongs to root")
	s.refuses(t, kinds.User{Account: accountNamed("+fresh")}, "no name for a local account")
	s.refuses(t, kinds.User{Account: kinds.Account{Name: "fresh", IfMissing: kinds.FailMissing}}, "no longer lists it")
	s.refuses(t, kinds.User{Account: accountGone("deploy")}, "while logged in as that user")

	unprivileged := s
	unprivileged.root.Target.Sudo = false
	unprivileged.refuses(t, kinds.User{Account: fresh}, "permission denied for user deploy; set sudo = true")
	unprivileged.refuses(t, kinds.User{Account: accountNamed("plain"), Locked: new(false)}, "cannot read /etc/shadow")
	s.prints(t, "! grep fresh /etc/passwd /etc/group", "")

	// Another login has just been told that there is no such user.
	file := kinds.File{Path: "/tmp/late", Ownership: kinds.Ownership{Owner: "ghost"}}
	other := s
	other.root = recipient(t, s.host, "root")
	other.refuses(t, file, noUser)
	s.changes(t, kinds.User{Account: kinds.Account{Name: "ghost", System: true}})
	other.changes(t, file)
	s.prints(t, "test $(id -u ghost) -lt 1000 && test ! -e /home/ghost && stat -c %U /tmp/late", "ghost")
}

func (s accountSite) busyUser(t *testing.T) {
	s.changes(t, kinds.User{Account: accountNamed("busy")})
	process := s.host.Command(t.Context(), "busy", "sh", "-c", "touch /tmp/started; exec cat")
	input, err := process.StdinPipe()
	must(t, err)
	must(t, process.Start())
	awaitFile(t, s.host, "/tmp/started")
	removal := kinds.User{Account: accountGone("busy"), RemoveHome: true}
	s.refuses(t, removal, "while it runs process")
	s.changes(t, kinds.User{Account: accountNamed("busy"), Shell: "/bin/false", Group: "users"})
	s.prints(t, "stat -c %G /home/busy", "users")
	must(t, input.Close())
	must(t, process.Wait())
	s.changes(t, removal)
}

func (s accountSite) manyAtOnce(t *testing.T) {
	const count = 6
	logins := []broker.Recipient{s.root, recipient(t, s.host, "root")}
	var requests []broker.Request
	for n := range count {
		requests = append(requests, converge(kinds.User{Account: accountNamed(fmt.Sprint("many", n)), Groups: []string{"staff"}}, logins[n%2]))
	}
	for result := range s.start(t.Context(), requests...) {
		expectStatus(t, result, schemas.Changed)
	}
	s.prints(t, `grep ^many /etc/passwd | cut -d: -f3 | sort -u | wc -l; grep ^staff: /etc/group | grep -o many | wc -l`, fmt.Sprint(count, count))
}

// nameService makes a second source of accounts: glibc's compat module, changed to read other files.
func (s accountSite) nameService(t *testing.T) {
	s.prints(t, `set -e; sed -i 's|/etc/passwd|/etc/far.pw|; s|/etc/group|/etc/fargr|' /usr/lib/*/libnss_compat.so.2
		echo 'far:x:9000:9000:Far:/home/far:/bin/sh' >/etc/far.pw
		printf '%s\n' 'far users:x:9000:' 'remote:x:9001:far,plain' >/etc/fargr
		sed -i 's/^\(passwd\|group\):.*/\1: files compat/' /etc/nsswitch.conf; id -G far`, "9000 9001")
	far := kinds.User{Account: accountNamed("far"), Group: "far users", Groups: []string{"remote", "adm"}, ExclusiveGroups: true}
	s.changes(t, far)
	state := decode[kinds.UserState](t, s.one(observe(far, s.root)).Before)
	if !state.External || !slices.Equal(state.Groups, []string{"adm"}) || !slices.Equal(state.ExternalGroups, []string{"far users", "remote"}) {
		t.Errorf("got %+v", state)
	}
	s.changes(t, kinds.User{Account: accountNamed("plain"), Group: "far users", Groups: []string{"remote"}})
	s.changes(t, kinds.Group{Account: accountNamed("near"), Members: []string{"far"}})
	for _, spec := range []schemas.Spec{
		kinds.User{Account: far.Account, Shell: "/bin/bash"},
		kinds.User{Account: accountGone("far")},
		kinds.User{Account: accountNamed("careful"), Groups: []string{"remote"}},
		kinds.Group{Account: accountNamed("remote"), Members: []string{"careful"}},
	} {
		s.refuses(t, spec, "comes from a name service")
	}
}

func (s accountSite) negativeIDs(t *testing.T) {
	s.prints(t, "echo minus:x:-2:-2::/:/bin/false >>/etc/passwd; echo minus:x:-2: >>/etc/group", "")
	question := kinds.User{Account: kinds.Account{IfMissing: kinds.SkipMissing}, UID: new(int64(4294967294))}
	state := decode[kinds.UserState](t, s.one(observe(question, s.root)).Before)
	if state.Name != "minus" || state.GID != 4294967294 || !slices.Equal(state.GroupNames, []string{"minus"}) {
		t.Errorf("got %+v", state)
	}
}
