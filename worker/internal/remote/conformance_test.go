package remote_test

import (
	"os"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
)

var (
	throughSudo = way{name: "sudo", user: "deploy", sudo: true}
	withoutSFTP = way{name: "no sftp", options: lab.Options{SFTP: lab.SFTPNone}, user: "deploy", sudo: true}
	oneSession  = way{name: "one session", options: lab.Options{MaxSessions: 1}, user: "deploy", sudo: true}
	busyBox     = way{name: "busybox", options: lab.Options{Flavor: lab.BusyBox}, user: "deploy", sudo: true}
)

var ways = []way{
	throughSudo, withoutSFTP, oneSession, busyBox,
	{name: "bash as sh", user: "deploy", sudo: true, setup: "ln -sf bash /bin/sh"},
	{name: "bash without setsid", user: "plain", options: lab.Options{SFTP: lab.SFTPNone}, setup: "ln -sf bash /bin/sh; rm /usr/bin/setsid"},
	{name: "root", user: "root"},
	{name: "no sudo", user: "plain"},
	{name: "password and internal sftp", options: lab.Options{SFTP: lab.SFTPInternal}, user: "careful", sudo: true, password: lab.Password},
	{name: "busybox without sudo", options: lab.Options{Flavor: lab.BusyBox}, user: "plain"},
	{name: "requiretty", user: "careful", sudo: true, password: lab.Password, setup: requireTTY},
	{name: "sudo-rs and uutils", options: lab.Options{Flavor: lab.Current, SFTP: lab.SFTPNone}, user: "careful", sudo: true, password: lab.Password},
	{name: "doas", options: lab.Options{Flavor: lab.Doas}, user: "careful", sudo: true, password: lab.Password},
}

const requireTTY = "echo 'Defaults requiretty' >/etc/sudoers.d/tty"

// conformance is what every way of reaching a host must do.
var conformance = map[string]func(*site){
	"login":            knowsItsLogin,
	"query":            answersQueries,
	"lookup":           sharesLookups,
	"run":              runsCommands,
	"run as":           runsAsAnotherUser,
	"long output":      truncatesOutput,
	"cancel":           stopsChildren,
	"daemon":           sparesDaemons,
	"finish":           letsTransactionsFinish,
	"inspect":          inspects,
	"links":            followsLinks,
	"denied":           neverMistakesDeniedForAbsent,
	"write":            writes,
	"append":           appends,
	"resolve":          resolves,
	"odd names":        takesNamesLiterally,
	"permissions":      keepsPermissions,
	"check":            checksBeforeTheSwap,
	"bad content":      abandonsBadContent,
	"outside edit":     noticesOutsideEdits,
	"bind mount":       writesBindMountsInPlace,
	"full disk":        survivesAFullDisk,
	"read-only":        locksNothingWhereItCannot,
	"contention":       losesNoEdit,
	"lost lock":        changesNothingWithoutItsLock,
	"stall":            swapsNothingAfterAStall,
	"whole files":      showsReadersWholeFiles,
	"several locks":    takesSeveralLocks,
	"lock in the open": distrustsPlantedLocks,
}

func conform(t *testing.T, shared *site) {
	for name, behaviour := range conformance {
		t.Run(name, func(t *testing.T) { behaviour(shared.in(t)) })
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	for _, w := range ways {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			conform(t, newSite(t, w))
		})
	}
}

// TestLocal runs itself again inside a throwaway host, which is then the local machine.
func TestLocal(t *testing.T) {
	t.Parallel()
	const inside = "TFSYSTEM_TEST_INSIDE_LAB"
	if os.Getenv(inside) != "" {
		for _, w := range []way{throughSudo, {name: "no sudo", user: "deploy"}} {
			t.Run(w.name, func(t *testing.T) {
				s := &site{TB: t, way: w}
				s.machine = s.connect()
				conform(t, s)
			})
		}
		return
	}
	host := labtest.Host(t, lab.Options{})
	self, err := os.Executable()
	if err == nil {
		err = host.ShareAs(self, "/opt/remote.test")
	}
	if err != nil {
		t.Fatal(err)
	}
	again := host.Command(t.Context(), "deploy", "env", inside+"=1", "/opt/remote.test", "-test.run=^TestLocal$")
	if printed, err := again.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, printed)
	}
}
