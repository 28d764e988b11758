package pkg_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab/packages"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestRepoConforms(t *testing.T) {
	const aptSites = "apt-get indextargets --no-release-info --format '$(SITE)' | sort -u"
	aptSource := func(repository string) kinds.PkgSource {
		return kinds.PkgSource{URL: kinds.RepoURL("copy:" + packages.Dir(packages.Deb, repository)), Suites: []string{"./"}, Options: map[string]string{"trusted": "yes"}}
	}
	jobstest.Run(t, "pkg_repo", []jobstest.Case{{
		Name: "new, with apt", Needs: jobstest.Apt,
		Prepare: publishUnlisted(packages.Deb, "new"),
		Spec:    kinds.PkgRepo{Name: "new", Manager: kinds.RepoManager(kinds.Apt), PkgSource: aptSource("new")},
		Drift:   []schemas.Drift{schemas.DriftMissing},
		Probe:   aptSites + " | grep /new", Want: "copy:/srv/packages/deb/new",
		Damage: []jobstest.Damage{
			{Script: "sed -i s/deb.new/elsewhere/ /etc/apt/sources.list.d/new.sources", Drift: []schemas.Drift{"url"}},
			{Script: "rm /etc/apt/sources.list.d/new.sources", Drift: []schemas.Drift{schemas.DriftMissing}},
		},
	}, {
		Name: "found, with apt", Needs: jobstest.Apt,
		Prepare: publishUnlisted(packages.Deb, "found"),
		Given:   `printf '%s\n' 'Types: deb' 'URIs: copy:/old/found' 'Suites: ./' 'Trusted: yes' >/etc/apt/sources.list.d/found.sources`,
		Spec:    kinds.PkgRepo{Name: "found", Manager: kinds.RepoManager(kinds.Apt), PkgSource: aptSource("found")},
		Drift:   []schemas.Drift{"url"},
		Probe:   aptSites + " | grep /found", Want: "copy:/srv/packages/deb/found",
		Damage: []jobstest.Damage{{Script: "echo Enabled: no >>/etc/apt/sources.list.d/found.sources", Drift: []schemas.Drift{"options"}}},
		Leaves: []string{"/etc/apt/sources.list.d/found.sources"}, Undone: "copy:/srv/packages/deb/found",
	}, {
		Name: "new, with dnf", Needs: jobstest.DNF,
		Prepare: publishUnlisted(packages.RPM, "new"),
		Spec:    kinds.PkgRepo{Name: "new", Manager: kinds.RepoManager(kinds.Dnf), PkgSource: kinds.PkgSource{URL: "file:///srv/packages/rpm/new", Options: map[string]string{"gpgcheck": "0"}}},
		Drift:   []schemas.Drift{schemas.DriftMissing},
		Probe:   "grep -h -e '^\\[' -e ^baseurl /etc/yum.repos.d/new.repo", Want: "[new] baseurl=file:///srv/packages/rpm/new",
		Damage: []jobstest.Damage{{Script: "sed -i s/rpm.new/elsewhere/ /etc/yum.repos.d/new.repo", Drift: []schemas.Drift{"url"}}},
	}, {
		Name: "new, with zypper", Needs: jobstest.Zypper,
		Prepare: publishUnlisted(packages.Zypp, "new"),
		Spec:    kinds.PkgRepo{Name: "new", Manager: kinds.RepoManager(kinds.Zypper), PkgSource: kinds.PkgSource{URL: "file:///srv/packages/zypp/new", SigningKey: packages.Key}},
		Drift:   []schemas.Drift{schemas.DriftMissing},
		Probe:   "zypper -q repos --uri | grep -o 'Yes.*/zypp/new' | tr -dc a-zA-Z/", Want: "YesrYesYesfile/srv/packages/zypp/new",
		Damage: []jobstest.Damage{{Script: "sed -i s/enabled=1/enabled=0/ /etc/zypp/repos.d/new.repo", Drift: []schemas.Drift{"options"}}},
	}, {
		Name: "new, with pacman", Needs: jobstest.Pacman,
		Prepare: publishUnlisted(packages.Pacman, "new"),
		Spec: kinds.PkgRepo{Name: "lab-new", Manager: kinds.RepoManager(kinds.Pacman), PkgSource: kinds.PkgSource{
			URL: "file:///srv/packages/pacman/new", Options: map[string]string{"SigLevel": "Required"},
		}},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "pacman-conf --repo lab-new Server", Want: "file:///srv/packages/pacman/new",
		Damage: []jobstest.Damage{{Script: "sed -i s/pacman.new/elsewhere/ /etc/pacman.conf", Drift: []schemas.Drift{"url"}}},
	}})
}

// publishUnlisted makes a repository that is not among the host's sources.
func publishUnlisted(format packages.Format, repository string) func(rig.Rig) {
	return func(r rig.Rig) {
		r.Must(packages.Publish(r.Host, format, packages.Package{Name: "app", Version: "1", Repository: repository}))
		r.Prints("rm -f /etc/apt/sources.list.d/lab-* /etc/yum.repos.d/lab-* /etc/zypp/repos.d/lab-*; [ ! -e /etc/pacman.conf ] || sed -i '/^.lab-/,$d' /etc/pacman.conf", "")
	}
}
