package pkg_test

import (
	"strings"
	"testing"

	"terraform.local/tfsystem/deploy/lab/packages"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/internal/pkg"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func (s *stage) needing(name, version string, depends ...string) packages.Package {
	p := s.sample(name, version)
	p.Depends = depends
	return p
}

func allowing(spec kinds.Pkg, names ...string) kinds.Pkg {
	spec.AllowRemovals = names
	return spec
}

// marksADependencyAsWanted leaves lab-server installed, with lab-lib as its dependency.
func (s *stage) marksADependencyAsWanted() {
	s.publish(s.sample("lab-lib", "1.0"), s.needing("lab-server", "1.0", "lab-lib"))
	s.converge(named("lab-server"))
	wanted := kinds.Pkg{Names: []string{"lab-lib"}, Mark: true}
	asked := map[kinds.PkgManager]string{
		kinds.Apt: "apt-mark showmanual", kinds.Apk: "cat /etc/apk/world", kinds.Dnf: `dnf -qC repoquery --userinstalled --qf '%{name}\n'`,
		kinds.Zypper: "zypper -q packages --userinstalled | tr -s ' ' '\\n'", kinds.Pacman: "pacman -Qqe",
		kinds.Brew: "runuser -u " + packages.BrewOwner + " -- env -C / " + packages.BrewPrefix + "/bin/brew list --installed-on-request",
	}[s.manager] + " | grep -x lab-lib"
	s.converge(wanted)
	s.expect(asked, "lab-lib\n")
	s.converge(kinds.Pkg{Unmark: []string{"lab-lib"}})
	s.drifts(wanted, "lab-lib only a dependency")
	s.has("lab-lib", "1.0")
}

func (s *stage) removesOthersOnlyIfAllowed() {
	if s.manager == kinds.Brew { // It removes nothing to install a formula.
		s.fails(absent("lab-lib"), schemas.CodeHost, "lab-server;")
		s.converge(allowing(absent("lab-lib"), "lab-server"))
		s.has("lab-server", "none")
		return
	}
	rival := s.sample("lab-rival", "1.0")
	rival.Conflicts = []string{"lab-lib"}
	if s.manager == kinds.Pacman { // It removes what conflicts, but not what needs that.
		s.publish(rival)
		s.fails(named("lab-rival"), schemas.CodeHost, "required by lab-server")
		s.fails(absent("lab-lib"), schemas.CodeHost, "remove lab-server;")
		s.converge(absent("lab-server"))
		s.fails(named("lab-rival"), schemas.CodeHost, "remove lab-lib;")
		s.has("lab-lib", "1.0")
		s.converge(allowing(named("lab-rival"), "lab-lib"))
		s.has("lab-lib", "none")
		return
	}
	s.publish(rival, s.needing("lab-site", "1.0", "lab-rival"))
	s.refreshByHand()
	s.fails(named("lab-site"), schemas.CodeHost, "remove lab-lib, lab-server;")
	if s.manager != kinds.Dnf { // The same code, and each run of dnf takes a second.
		s.fails(allowing(named("lab-site"), "lab-lib"), schemas.CodeHost, "remove lab-server;")
	}
	s.has("lab-server", "1.0")
	s.converge(allowing(named("lab-site"), "lab-lib", "lab-server"))
	s.has("lab-server", "none")
	if s.manager == kinds.Apk {
		s.expect("grep ! /etc/apk/world", "")
	}

	if s.manager == kinds.Dnf || s.manager == kinds.Zypper {
		heir := s.sample("lab-heir", "1.0")
		heir.Provides, heir.Obsoletes, heir.Repository = []string{"lab-rival"}, []string{"lab-rival"}, "heirs"
		s.publish(heir)
		s.fails(named("lab-heir"), schemas.CodeHost, "remove lab-rival;")
	}
	s.fails(absent("lab-rival"), schemas.CodeHost, "remove lab-site;")
	s.converge(allowing(absent("lab-rival"), "lab-site"))
	s.has("lab-site", "none")
}

func (s *stage) refreshByHand() {
	s.arrange(map[kinds.PkgManager]string{
		kinds.Apt: "apt-get update", kinds.Apk: "apk update", kinds.Dnf: "rm -rf /var/cache/dnf /var/cache/libdnf5", kinds.Zypper: "zypper refresh",
	}[s.manager])
}

func TestAptTakesTheDependenciesThatAPinNeeds(t *testing.T) {
	t.Parallel()
	s := newStage(t, kinds.Apt)
	for _, version := range []string{"1", "2", "3"} {
		exactly := " (= " + s.whole(version) + ")"
		s.publish(s.sample("base", version), s.needing("core", version, "base"+exactly), s.needing("client", version, "core"+exactly))
	}
	s.publish(s.needing("plugin", "1", "core (>= 1:2)"))
	const marks = "apt-mark showauto base core client"
	s.converge(at("client", "1"))
	s.has("base", "1")
	s.expect(marks, "base\ncore\n")

	s.arrange("apt-mark manual core")
	s.converge(at("client", "2"))
	s.has("base", "2")
	s.expect(marks, "base\n")

	s.converge(named("plugin"))
	s.fails(at("client", "1"), schemas.CodeHost, "remove plugin;")
	s.converge(allowing(at("client", "1"), "plugin"))
	s.has("base", "1")
}

func TestAptInstallsNothingInPlaceOfWhatGoes(t *testing.T) {
	t.Parallel()
	s := newStage(t, kinds.Apt)
	s.publish(s.sample("one", "1"), s.sample("other", "1"), s.needing("server", "1", "other | one"))
	s.converge(named("one", "server"))
	s.converge(kinds.Pkg{Release: []string{"one"}})
	s.fails(absent("one"), schemas.CodeHost, "would install other")
	s.has("other", "none")
}

func (s *stage) doRepo(action schemas.Action, spec kinds.PkgRepo) (jobs.Report, error) {
	spec.Manager = kinds.RepoManager(s.manager)
	must(s.t, field.Validate(spec))
	return pkg.Repo.Do(s.t.Context(), jobs.Job{Host: s}, action, spec)
}

func TestDnfHasTheRepositoryInAnotherFile(t *testing.T) {
	t.Parallel()
	s := newStage(t, kinds.Dnf)
	s.arrange(`mkdir -p /etc/yum.repos.d; printf '[vendor]\r\nbaseurl=file:///old\r\n' >/etc/yum.repos.d/all.repo`)
	_, err := s.doRepo(schemas.Converge, kinds.PkgRepo{Name: "vendor", PkgSource: kinds.PkgSource{URL: "file:///new"}, Unverified: true})
	if !schemas.HasCode(err, schemas.CodeRejected) || !strings.Contains(err.Error(), "/etc/yum.repos.d/all.repo") {
		t.Errorf("got %#v", err)
	}
	s.expect("ls /etc/yum.repos.d", "all.repo\n")
}

func (s *stage) refusesAPartialUpgrade() {
	s.publish(s.sample("old-lib", "1.0"), s.sample("old-tool", "1.0"))
	s.converge(named("old-lib", "old-tool"))
	s.publish(s.sample("old-lib", "2.0"), s.sample("old-tool", "2.0"), s.needing("new-app", "1.0", "old-lib>="+s.whole("2.0")))
	s.fails(named("new-app"), schemas.CodeRejected, "would upgrade old-lib")
	s.has("old-lib", "1.0")
	s.arrange("pacman -Syu --noconfirm")
	s.converge(named("new-app"))
}

// trustsOnlyTheGivenKey makes a repository with a key that the host has never seen.
func (s *stage) trustsOnlyTheGivenKey() {
	stranger := string(s.exchange("root", "cat "+packages.Key).Stdout)
	s.arrange("gpgconf --homedir /srv/packages/gnupg --kill all; rm -r /srv/packages/gnupg " + packages.Key)
	signed := s.sample("lab-signed", "1.0")
	signed.Repository = "vendor"
	s.publish(signed)
	vendor := string(s.exchange("root", "cat "+packages.Key).Stdout)
	s.arrange(`key=$(gpg --with-colons --show-keys ` + packages.Key + ` | awk -F: '$1 == "fpr" { print $10 }')
rm -f /etc/yum.repos.d/* /etc/zypp/repos.d/*
if [ -e /var/lib/pacman/sync ]; then pacman-key --delete $key; sed -i '/^\[lab-/,$d' /etc/pacman.conf
else rpm -e gpg-pubkey-$(echo $key | cut -c33- | tr A-F a-f) || :; fi`)
	spec := kinds.PkgRepo{Name: "lab-vendor", PkgSource: kinds.PkgSource{URL: kinds.RepoURL("file://" + packages.Dir(s.format, "vendor")), SigningKey: kinds.RepoKey(stranger)}}

	_, err := s.doRepo(schemas.Converge, spec)
	if s.manager == kinds.Dnf { // Its key vouches for the packages, and not for the index.
		must(s.t, err)
		s.fails(named("lab-signed"), schemas.CodeHost, "ignature")
	} else if !schemas.HasCode(err, schemas.CodeRejected) || !strings.Contains(err.Error(), "the one that signs it") {
		s.t.Fatalf("with the wrong key, got %#v", err)
	}
	s.has("lab-signed", "none")

	spec.SigningKey = kinds.RepoKey(vendor)
	_, err = s.doRepo(schemas.Converge, spec)
	must(s.t, err)
	s.converge(named("lab-signed"))
	if report, err := s.doRepo(schemas.Observe, spec); err != nil || len(report.Drift) > 0 {
		s.t.Fatalf("after an install, got the drift %q and %#v", report.Drift, err)
	}
}
