package pkg_test

import (
	"maps"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/packages"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestPkgUpgradeConforms(t *testing.T) {
	installOld := "dpkg -i " + packages.Dir(packages.Deb, "main") + "/found_1.deb"
	jobstest.Run(t, "pkg_upgrade", []jobstest.Case{{
		Name: "with apt", Needs: jobstest.Apt,
		Prepare: publishTwoVersions(packages.Deb, "found"),
		Given:   installOld + "; apt-get update",
		Spec:    kinds.PkgUpgrade{Packages: map[string]kinds.PkgStep{"found": {From: "1", To: "2"}}},
		Drift:   []schemas.Drift{"found 1 -> 2"},
		Probe:   "cat /srv/deb-found", Want: "2",
		Damage: []jobstest.Damage{{Script: installOld, Drift: []schemas.Drift{"found 1 -> 2"}}},
		Leaves: []string{"/srv/deb-found"}, Undone: "2",
	}})
}

func TestAnUpgradeInstallsJustWhatItsPreviewListed(t *testing.T) {
	const hideApt = ": >/var/lib/dpkg/status"
	for _, c := range []struct {
		name    string
		flavor  lab.Flavor
		format  packages.Format
		prepare string
		// release follows each version.
		release string
	}{
		{"apt 3", lab.Current, packages.Deb, "", ""},
		{"dnf 4", lab.Debian, packages.RPM, hideApt, "-1"},
		{"dnf 5", lab.RedHat, packages.RPM, hideApt, "-1"},
		{"zypper", lab.Current, packages.Zypp, hideApt, "-1"},
		{"pacman", lab.Current, packages.Pacman, hideApt + "; rm /usr/bin/zypper", "-1"},
	} {
		if c.flavor == lab.RedHat && !lab.Everywhere() {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t, lab.Options{Flavor: c.flavor})
			publish := func(name, version string, depends ...string) {
				files := map[string]string{"/srv/" + name: version + "\n"}
				r.Must(packages.Publish(r.Host, c.format, packages.Package{Name: name, Version: version, Depends: depends, Files: files}))
			}
			publish("lib", "1")
			publish("tool", "1", "lib")
			publish("held", "1")
			r.Prints(c.prepare, "")
			r.Changes(kinds.Pkg{Names: []string{"tool", "held"}})
			publish("extra", "1")
			publish("lib", "2", "extra")
			publish("held", "2")

			// These repositories have no security updates.
			if secure := r.Observe(kinds.PkgUpgrade{Preview: true, SecurityOnly: true}); c.format == packages.Pacman {
				r.ExpectFailure(secure, schemas.CodeUnsupported)
			} else if pending := rig.Before[kinds.PkgUpgradeState](r, secure).Pending; len(pending) > 0 {
				t.Errorf("the security updates are %v", pending)
			}

			preview := kinds.PkgUpgrade{Preview: true, Exclude: []string{"hel?"}}
			pending := rig.Before[kinds.PkgUpgradeState](r, r.Observe(preview)).Pending
			want := map[string]kinds.PkgStep{"lib": {From: "1" + c.release, To: "2" + c.release}, "extra": {To: "1" + c.release}}
			if !maps.Equal(pending, want) {
				t.Fatalf("the preview has %v, want %v", pending, want)
			}
			r.Refuses(kinds.PkgUpgrade{Packages: map[string]kinds.PkgStep{"lib": want["lib"]}}, "would now change extra otherwise than planned")
			r.Prints("cat /srv/lib", "1\n")
			r.Changes(kinds.PkgUpgrade{Packages: pending})
			r.Prints("echo $(cat /srv/lib /srv/extra /srv/held /srv/tool)", "2 1 1 1\n")

			marked := kinds.Pkg{Names: []string{"lib", "extra"}, Mark: true}
			if found := rig.Before[kinds.PkgState](r, r.Observe(marked)).Found; !found["lib"].Dependency || !found["extra"].Dependency {
				t.Errorf("the dependencies now count as wanted: %+v", found)
			}
			if left := rig.Before[kinds.PkgUpgradeState](r, r.Observe(preview)).Pending; len(left) > 0 {
				t.Errorf("the next preview has %v", left)
			}
		})
	}
}
