package pkg_test

import (
	"context"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func (s *stage) countsAProviderAsTheVirtualPackage() {
	provider := s.sample("provider", "1.0")
	provider.Provides, provider.Repository = []string{"lab-virtual"}, "later"
	s.publish(provider)
	s.converge(named("lab-virtual"))
	if found := s.drifts(named("lab-virtual")).Found["lab-virtual"]; found.Provider != "provider" {
		s.t.Fatalf("got %+v", found)
	}
	s.drifts(absent("lab-virtual"))
}

// finishesAHalfConfiguredPackage is for the managers that remember a failed script.
func (s *stage) finishesAHalfConfiguredPackage() {
	fussy := s.sample("fussy", "1.0")
	fussy.AfterInstall = "[ -e /tmp/ready ] || { echo not ready yet; exit 1; }"
	s.publish(fussy)
	s.fails(named("fussy"), schemas.CodeHost, "not ready yet")
	s.drifts(named("fussy"), "fussy half-installed")
	s.converge(absent("fussy"))
	s.has("fussy", "none")

	s.fails(named("fussy"), schemas.CodeHost, "not ready yet")
	s.arrange("touch /tmp/ready")
	s.converge(named("fussy"))
}

func TestAptRefreshesOnlyWhenNeeded(t *testing.T) {
	t.Parallel()
	s := newStage(t, kinds.Apt)
	s.arrange(`echo 'APT::Update::Pre-Invoke { "printf . >>/tmp/refreshes"; };' >/etc/apt/apt.conf.d/count`)
	s.publish(s.sample("one", "1.0"), s.sample("two", "1.0"), s.sample("three", "1.0"), s.sample("four", "1.0"))
	s.converge(named("one"))
	s.converge(named("two:all"))
	s.expect("cat /tmp/refreshes", ".")

	// The old index would do, but a source is newer.
	newer := s.sample("three", "2.0")
	newer.Repository, newer.Provides = "later", []string{"four"}
	s.publish(newer)
	s.converge(named("three"))
	s.has("three", "2.0")
	s.expect("cat /tmp/refreshes", "..")

	// No provider stands for a real package.
	s.drifts(named("four"), "four missing")

	// A new source that is broken is not passed over, at the second try either.
	s.arrange("echo 'deb [trusted=yes] copy:/nowhere ./' >/etc/apt/sources.list.d/broken.list")
	for range 2 {
		s.fails(named("four"), schemas.CodeHost, "/nowhere")
	}
}

func TestAptGoesOnAfterDpkgWasKilled(t *testing.T) {
	t.Parallel()
	s := newStage(t, kinds.Apt)
	fatal := s.sample("fatal", "1.0")
	fatal.AfterInstall = "[ -e /tmp/killed ] || { touch /tmp/killed; kill -KILL $PPID; }"
	s.publish(fatal)
	s.fails(named("fatal"), schemas.CodeHost, "dpkg")
	s.drifts(named("fatal"), "fatal half-installed")
	s.converge(named("fatal"))
}

func TestAptDoesNotWaitForItsOwnLock(t *testing.T) {
	t.Parallel()
	s := newStage(t, kinds.Apt)
	nested := s.sample("nested", "1.0")
	nested.AfterInstall = "apt-get install -y bash"
	s.publish(nested)
	s.fails(named("nested"), schemas.CodeHost, "Could not get lock")
}

// expiring is a context whose deadline passes when the test says so.
type expiring struct{ context.Context }

func (e expiring) Err() error { return context.Cause(e.Context) }

func TestTheWaitForALockEndsAtTheTimeout(t *testing.T) {
	t.Parallel()
	t.Run("apt", func(t *testing.T) { newStage(t, kinds.Apt).givesUpOnTheLock("lock-frontend") })
	if lab.Everywhere() {
		t.Run("dnf5", func(t *testing.T) { newStageOn(t, kinds.Dnf, lab.RedHat).givesUpOnTheLock("system repository") })
	}
}

func (s *stage) givesUpOnTheLock(words string) {
	t := s.t
	s.publish(s.sample("one", "1.0"), s.sample("two", "1.0"))
	s.converge(named("two"))
	release := s.holdLock()
	for _, spec := range []kinds.Pkg{named("one"), absent("two")} {
		ctx, expire := context.WithCancelCause(t.Context())
		s.afterRun = func(_ jobs.Command, output jobs.Output) {
			if output.ExitCode != 0 {
				expire(context.DeadlineExceeded)
			}
		}
		_, err := s.do(expiring{ctx}, schemas.Converge, spec)
		if expire(nil); !schemas.HasCode(err, schemas.CodeTimeout) || !strings.Contains(schemas.AsFailure(err).Detail, words) {
			t.Errorf("got %#v", err)
		}
	}
	// Nothing is left waiting that could go on once the lock is free.
	s.expect("pgrep -x 'apt-get|dnf'", "")
	release()
	s.has("one", "none")
	s.has("two", "1.0")
}

func TestWhatAHostCannotDo(t *testing.T) {
	t.Parallel()
	s := &stage{t: t, live: labtest.Host(t, lab.Options{Flavor: lab.BusyBox}), lookups: map[string]jobs.Output{}}
	s.fails(named("one"), schemas.CodeUnsupported, "none of apt, apk, dnf, yum, zypper, pacman and brew")
	s.manager = kinds.Dnf
	s.fails(absent("one"), schemas.CodeUnsupported, "has no dnf")

	s.manager = kinds.Brew
	s.arrange(`mkdir -p /opt/homebrew/bin; echo 'touch /tmp/ran' >/opt/homebrew/bin/brew; chmod +x /opt/homebrew/bin/brew`)
	s.fails(named("one"), schemas.CodeUnsupported, "never runs as root")
	s.fails(kinds.Pkg{Names: []string{"one"}, Purge: true}, schemas.CodeUnsupported, "brew cannot purge")
	s.fails(kinds.Pkg{Names: []string{"one"}, Recommends: new(false)}, schemas.CodeUnsupported, "cannot honour recommends")
	s.fails(kinds.Pkg{RemoteSource: "/etc/passwd"}, schemas.CodeUnsupported, "brew installs no package files")
	s.expect("ls /tmp/ran", "")

	// A database that cannot be read is not an empty one.
	s = newStage(t, kinds.Apt)
	s.arrange("echo nonsense >>/var/lib/dpkg/status")
	s.fails(absent("one"), schemas.CodeHost, "cannot read the package database")
	s.manager = kinds.Dnf
	s.arrange(`rpm --initdb; echo nonsense >"$(rpm -E %_dbpath)/rpmdb.sqlite"`)
	s.fails(absent("one"), schemas.CodeHost, "cannot read the package database")
}

// Every apt-get update deletes the caches, also one that another apt is writing.
func (s *stage) outlastsAnotherUpdate() {
	s.publish(s.sample("lab-raced", "1.0"))
	s.arrange(`touch /tmp/updating /etc/apt/sources.list; rm -f /var/cache/apt/*.bin
while [ -e /tmp/updating ]; do find /var/cache/apt -name '*pkgcache.bin.*' -delete || :; done </dev/null >/dev/null 2>&1 &`)
	s.afterRun = func(_ jobs.Command, output jobs.Output) {
		if output.ExitCode != 0 {
			s.arrange("rm -f /tmp/updating")
		}
	}
	s.converge(named("lab-raced"))
	s.afterRun = nil
	s.arrange("rm -f /tmp/updating")
	s.has("lab-raced", "1.0")
}
