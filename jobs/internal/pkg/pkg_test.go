package pkg_test

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/packages"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/pkg"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/pkgversion"
)

// TestManagers tells one story to every manager. Each chapter goes on from the last.
func TestManagers(t *testing.T) {
	for _, c := range []struct {
		name    string
		manager kinds.PkgManager
		flavor  lab.Flavor
	}{
		{"apt", kinds.Apt, lab.Debian},
		{"apt3", kinds.Apt, lab.Current},
		{"apk", kinds.Apk, lab.BusyBox},
		{"brew", kinds.Brew, lab.Debian},
		{"dnf", kinds.Dnf, lab.Debian},
		{"yum", kinds.Yum, lab.Debian},
		{"dnf5", kinds.Dnf, lab.RedHat},
		{"yum on dnf5", kinds.Yum, lab.RedHat},
		{"zypper", kinds.Zypper, lab.Current},
		{"pacman", kinds.Pacman, lab.Current},
	} {
		if !slices.Contains(lab.Flavors(), c.flavor) {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			manager := c.manager
			s := newStageOn(t, manager, c.flavor)
			s.upgradesAndDowngrades()
			s.refusesWhatCannotBe()
			s.answersQuestions()
			if manager == kinds.Yum {
				return // The rest is the same program and the same scripts as dnf's.
			}
			s.removesOnlyWhatWasAsked()
			s.waitsForTheLock()
			if manager != kinds.Brew {
				s.countsAProviderAsTheVirtualPackage()
			}
			if manager == kinds.Apt || manager == kinds.Apk {
				s.finishesAHalfConfiguredPackage()
			}
			if c.flavor != lab.RedHat { // It has no Python binding of rpm to ask.
				s.ordersVersionsAsTheManagerDoes()
			}
			if manager == kinds.Apt {
				s.outlastsAnotherUpdate()
			}
			if manager != kinds.Brew {
				s.takesRecommendsAsAsked()
				s.followsTheLatest()
				s.installsAFile()
				s.purgesOnlyWhatWasNamed()
			}
			if manager == kinds.Zypper || manager == kinds.Pacman {
				s.refusesAFileOfAStranger()
			}
			if manager == kinds.Pacman {
				s.uploadsTheSignatureToo()
			}
			s.marksADependencyAsWanted()
			s.removesOthersOnlyIfAllowed()
			if manager == kinds.Apk {
				s.addsASignedRepository()
			}
			if manager == kinds.Zypper || manager == kinds.Pacman || c.flavor == lab.RedHat {
				s.trustsOnlyTheGivenKey()
			}
			if manager == kinds.Pacman {
				s.refusesAPartialUpgrade()
			}
		})
	}
}

func (s *stage) do(ctx context.Context, action schemas.Action, spec kinds.Pkg) (jobs.Report, error) {
	spec.Manager = s.manager
	must(s.t, field.Validate(spec))
	return pkg.Pkg.Do(ctx, jobs.Job{Host: s}, action, spec)
}

func (s *stage) converge(spec kinds.Pkg) {
	s.t.Helper()
	if report, err := s.do(s.t.Context(), schemas.Converge, spec); err != nil || !report.Changed {
		s.t.Fatalf("%+v: changed: %v, error: %#v", spec, report.Changed, err)
	}
}

func (s *stage) fails(spec kinds.Pkg, code schemas.Code, words string) {
	s.t.Helper()
	_, err := s.do(s.t.Context(), schemas.Converge, spec)
	if failure := schemas.AsFailure(err); !schemas.HasCode(err, code) || !strings.Contains(failure.Message+"\n"+failure.Detail, words) {
		s.t.Fatalf("%+v: got %#v, want %s with %q", spec, err, code, words)
	}
}

func (s *stage) drifts(spec kinds.Pkg, want ...schemas.Drift) kinds.PkgState {
	s.t.Helper()
	report, err := s.do(s.t.Context(), schemas.Observe, spec)
	if err != nil || !slices.Equal(report.Drift, want) {
		s.t.Fatalf("%+v: got the drift %q and %#v, want %q", spec, report.Drift, err, want)
	}
	return report.Before.(kinds.PkgState)
}

func named(names ...string) kinds.Pkg { return kinds.Pkg{Names: names} }

func absent(names ...string) kinds.Pkg { return kinds.Pkg{Names: names, Ensure: schemas.Absent} }

func at(name, version string) kinds.Pkg {
	return kinds.Pkg{Names: []string{name}, Version: pkgversion.Version(version)}
}

// whole adds the packager's revision, and an epoch where there are any.
func (s *stage) whole(version string) string {
	switch s.manager {
	case kinds.Apk:
		return version + "-r1"
	case kinds.Brew:
		return version
	}
	return "1:" + version + "-1"
}

// sample is a package with a file that holds its version.
func (s *stage) sample(name, version string) packages.Package {
	return packages.Package{Name: name, Version: s.whole(version), Files: map[string]string{
		"/share/" + name: version + "\n", "/etc/" + name + ".conf": "as of " + version + "\n",
	}}
}

func (s *stage) has(name, version string) {
	s.t.Helper()
	file := "/share/" + name
	if s.manager == kinds.Brew {
		file = packages.BrewPrefix + file
	}
	s.expect("cat "+file+" || echo none", version+"\n")
}

// hasOneVersion reports whether a repository offers just one of each package.
func (s *stage) hasOneVersion() bool { return s.manager == kinds.Brew || s.manager == kinds.Pacman }

func (s *stage) upgradesAndDowngrades() {
	s.publish(s.sample("lab-a", "1.9"))
	s.drifts(named("lab-a"), "lab-a missing")
	s.converge(named("lab-a"))
	s.has("lab-a", "1.9")
	s.arrange("echo edited >/etc/lab-a.conf")

	// The index does not have the new version yet.
	s.publish(s.sample("lab-a", "1.10"))
	s.drifts(named("lab-a"))
	s.drifts(at("lab-a", "1.10"), schemas.Drift("lab-a at "+s.whole("1.9")))
	s.converge(at("lab-a", "1.10"))
	s.has("lab-a", "1.10")

	if s.hasOneVersion() {
		s.publish(s.sample("lab-a", "1.9"))
	}
	s.converge(at("lab-a", s.whole("1.9")))
	s.has("lab-a", "1.9")
	if s.manager != kinds.Brew {
		s.expect("cat /etc/lab-a.conf", "edited\n")
	}
	if s.manager == kinds.Apk {
		s.expect("cat /etc/apk/world", "lab-a=1.9-r1\n")
		s.converge(kinds.Pkg{Unpin: []string{"lab-a"}})
		s.expect("cat /etc/apk/world", "lab-a\n")
		s.has("lab-a", "1.9")
	}
}

func (s *stage) refusesWhatCannotBe() {
	needy := s.sample("lab-c", "1.0")
	needy.Depends = []string{"lab-b"}
	s.publish(s.sample("lab-b", "2.0"), needy)
	ownWords := map[kinds.PkgManager]string{
		kinds.Apt: "Unable to locate package lab.b", kinds.Apk: "lab.b (no such package)",
		kinds.Dnf: "No match for argument: lab.b", kinds.Yum: "No match for argument: lab.b", kinds.Brew: "No available formula",
		kinds.Zypper: "No provider of 'lab.b'", kinds.Pacman: "target not found: lab.b",
	}
	s.fails(named("lab-b", "lab.b"), schemas.CodeNotFound, ownWords[s.manager])
	s.fails(kinds.Pkg{Names: []string{"lab-a"}, Constraint: pkgversion.Constraint(">= " + s.whole("1.10"))}, schemas.CodeRejected, s.whole("1.9")+" is installed")
	if s.manager != kinds.Yum {
		s.fails(at("lab-b", "7"), schemas.CodeNotFound, "has no version 7 of lab-b; choose one that it has ("+s.whole("2.0")+")")
		s.fails(kinds.Pkg{Names: []string{"lab-b"}, Constraint: "< 2"}, schemas.CodeRejected, "would install lab-b "+s.whole("2.0"))
	}
	s.has("lab-b", "none")
}

func (s *stage) answersQuestions() {
	want := []string{s.whole("1.10"), s.whole("1.9")}
	if s.hasOneVersion() {
		want = want[1:]
	}
	state := s.drifts(kinds.Pkg{Names: []string{"lab-a"}, Report: kinds.PkgReport{Available: true}})
	if offer := state.Available["lab-a"]; !slices.Equal(offer.Versions, want) || offer.Candidate != want[0] || state.Found["lab-a"].Version != s.whole("1.9") {
		s.t.Fatalf("got %+v, want the versions %q", state, want)
	}
	for _, c := range []struct{ pattern, want string }{{"l*-?", "lab-a lab-b lab-c"}, {"lab.a", ""}} {
		report, err := pkg.Search.Do(s.t.Context(), jobs.Job{Host: s}, schemas.Observe, kinds.PkgSearch{Pattern: kinds.PkgPattern(c.pattern), Manager: s.manager})
		if err != nil {
			s.t.Fatalf("%s: %#v", c.pattern, err)
		}
		if got := slices.Sorted(maps.Keys(report.Before.(kinds.PkgSearchState).Available)); strings.Join(got, " ") != c.want {
			s.t.Fatalf("%s: got %q, want %q", c.pattern, got, c.want)
		}
	}
}

func (s *stage) removesOnlyWhatWasAsked() {
	s.converge(named("lab-b", "lab-c"))
	s.fails(absent("lab-b"), schemas.CodeHost, "lab-c")
	s.converge(kinds.Pkg{Release: []string{"lab-a", "lab-b"}})
	s.has("lab-a", "none")
	s.has("lab-b", "2.0")
	s.converge(absent("lab-b", "lab-c"))
	s.has("lab-b", "none")
	s.has("lab-c", "none")
}

// holdLock takes the manager's lock in another process, until the function that it returns is called.
func (s *stage) holdLock() (release func()) {
	if s.live == nil {
		return func() {}
	}
	const hold = "echo held; cat"
	lockf := func(file string) []string {
		return []string{"python3", "-c", `import fcntl, os; f = open("` + file + `", "w"); fcntl.lockf(f, fcntl.LOCK_EX); os.system("` + hold + `")`}
	}
	argv := map[kinds.PkgManager][]string{
		kinds.Apt:    lockf("/var/lib/dpkg/lock-frontend"),
		kinds.Zypper: {"sh", "-c", "echo $$ >/run/zypp.pid; " + hold + "; rm /run/zypp.pid"},
		kinds.Pacman: {"sh", "-c", ": >/var/lib/pacman/db.lck; " + hold + "; rm /var/lib/pacman/db.lck"},
		kinds.Dnf:    {"sh", "-c", "mkdir -p /var/lib/dnf; printf $$ >/var/lib/dnf/rpmdb_lock.pid; " + hold + "; rm /var/lib/dnf/rpmdb_lock.pid"},
		kinds.Brew:   {"flock", packages.BrewPrefix + "/var/homebrew/locks/lab-b.formula.lock", "sh", "-c", hold},
	}[s.manager]
	if s.flavor == lab.RedHat {
		argv = lockf("/var/lib/dnf/system-repo.lock")
	}
	user := "root"
	switch s.manager {
	case kinds.Brew:
		user = packages.BrewOwner
	case kinds.Apk: // BusyBox has no flock here, so apk holds its own lock, while it runs a package's script.
		waiter := s.sample("lab-waiter", "1.0")
		waiter.AfterInstall = "echo held >/tmp/held; cat /tmp/release"
		s.publish(waiter)
		argv = []string{"sh", "-c", "mkfifo /tmp/held /tmp/release; apk add lab-waiter >&2 & cat /tmp/held; cat >/tmp/release; wait"}
	}
	cmd := s.live.Command(s.t.Context(), user, argv...)
	input, err := cmd.StdinPipe()
	must(s.t, err)
	output, err := cmd.StdoutPipe()
	must(s.t, err)
	must(s.t, cmd.Start())
	_, err = output.Read(make([]byte, 8))
	must(s.t, err)
	return func() {
		must(s.t, input.Close())
		must(s.t, cmd.Wait())
	}
}

var rehearsal = regexp.MustCompile(` --simulate| --downloadonly| --dry-run| --print`)

func (s *stage) waitsForTheLock() {
	release, refusals := s.holdLock(), 0
	s.afterRun = func(command jobs.Command, output jobs.Output) {
		if output.ExitCode != 0 {
			if refusals++; refusals == 1 {
				release()
			}
		} else if refusals > 0 && !command.Finish && !rehearsal.MatchString(command.Script) {
			s.t.Errorf("a transaction could be cut short: %s", command.Script)
		}
	}
	s.converge(named("lab-b"))
	if s.afterRun = nil; refusals != 1 {
		s.t.Fatalf("the manager failed %d times, want once", refusals)
	}
	s.has("lab-b", "2.0")
}
