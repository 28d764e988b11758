package pkg_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab/packages"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestPkgConforms(t *testing.T) {
	installOld := "dpkg -i " + packages.Dir(packages.Deb, "main") + "/found_1.deb"
	jobstest.Run(t, "pkg", []jobstest.Case{{
		Name: "new, with apt", Needs: jobstest.Apt,
		Prepare: publishTwoVersions(packages.Deb, "new"),
		Spec:    kinds.Pkg{Names: []string{"new"}, Manager: kinds.Apt, Version: "2"},
		Drift:   []schemas.Drift{"new missing"},
		Probe:   "cat /srv/deb-new && dpkg-query -Wf '${Status}' new", Want: "2 install ok installed",
		Damage: []jobstest.Damage{{Script: "dpkg -r new", Drift: []schemas.Drift{"new missing"}}},
	}, {
		Name: "found, with apt", Needs: jobstest.Apt,
		Prepare: publishTwoVersions(packages.Deb, "found"),
		Given:   installOld,
		Spec:    kinds.Pkg{Names: []string{"found"}, Manager: kinds.Apt, Version: "2"},
		Drift:   []schemas.Drift{"found at 1"},
		Probe:   "cat /srv/deb-found && dpkg-query -Wf '${Version}' found", Want: "2 2",
		Damage: []jobstest.Damage{{Script: installOld, Drift: []schemas.Drift{"found at 1"}}},
		Leaves: []string{"/srv/deb-found"}, Undone: "2 2",
	}, {
		Name: "the latest, with apt", Needs: jobstest.Apt,
		Prepare: publishTwoVersions(packages.Deb, "moving"),
		Given:   "apt-get update",
		Spec:    kinds.Pkg{Names: []string{"moving"}, Manager: kinds.Apt, Latest: true},
		Drift:   []schemas.Drift{"moving missing"},
		Probe:   "cat /srv/deb-moving", Want: "2",
		Damage: []jobstest.Damage{{Script: "dpkg -i " + packages.Dir(packages.Deb, "main") + "/moving_1.deb", Drift: []schemas.Drift{"moving 1 -> 2"}}},
	}, {
		Name: "a file, with apt", Needs: jobstest.Apt,
		Prepare: publishTwoVersions(packages.Deb, "loose"),
		Spec:    kinds.Pkg{RemoteSource: field.FilePath(packages.Dir(packages.Deb, "main") + "/loose_1.deb"), Manager: kinds.Apt},
		Drift:   []schemas.Drift{"loose missing"},
		Probe:   "cat /srv/deb-loose", Want: "1",
		Damage: []jobstest.Damage{{Script: "apt-get update; apt-get install -y loose", Drift: []schemas.Drift{"loose at 2"}}},
	}, {
		Name: "new, with dnf", Needs: jobstest.DNF,
		Prepare: publishTwoVersions(packages.RPM, "new"),
		Spec:    kinds.Pkg{Names: []string{"new"}, Manager: kinds.Dnf, Version: "2"},
		Drift:   []schemas.Drift{"new missing"},
		Probe:   "cat /srv/rpm-new && rpm -q new", Want: "2 new-2-1.noarch",
		Damage: []jobstest.Damage{{Script: "rpm -e new", Drift: []schemas.Drift{"new missing"}}},
	}, {
		Name: "new, with zypper", Needs: jobstest.Zypper,
		Prepare: publishTwoVersions(packages.Zypp, "new"),
		Spec:    kinds.Pkg{Names: []string{"new"}, Manager: kinds.Zypper, Version: "1"},
		Drift:   []schemas.Drift{"new missing"},
		Probe:   "cat /srv/zypp-new && rpm -q new", Want: "1 new-1-1.noarch",
		Damage: []jobstest.Damage{{Script: "zypper -n update new", Drift: []schemas.Drift{"new at 2-1"}}},
	}, {
		Name: "new, with pacman", Needs: jobstest.Pacman,
		Prepare: publishTwoVersions(packages.Pacman, "new"),
		Spec:    kinds.Pkg{Names: []string{"new"}, Manager: kinds.Pacman, Version: "2"},
		Drift:   []schemas.Drift{"new missing"},
		Probe:   "cat /srv/pacman-new && pacman -Q new", Want: "2 new 2-1",
		Damage: []jobstest.Damage{{Script: "pacman -R --noconfirm new", Drift: []schemas.Drift{"new missing"}}},
	}})
}

// publishTwoVersions offers 1 and 2 of a package whose file, /srv/FORMAT-NAME, holds its version.
func publishTwoVersions(format packages.Format, name string) func(rig.Rig) {
	return func(r rig.Rig) {
		for _, version := range []string{"1", "2"} {
			files := map[string]string{"/srv/" + string(format) + "-" + name: version + "\n"}
			r.Must(packages.Publish(r.Host, format, packages.Package{Name: name, Version: version, Files: files}))
		}
	}
}
