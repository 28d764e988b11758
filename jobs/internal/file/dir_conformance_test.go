package file_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestDirConforms(t *testing.T) {
	jobstest.Run(t, "dir", []jobstest.Case{{
		Name: "new, with its parents",
		Spec: kinds.Dir{
			Path: "/srv/new/data", Ownership: kinds.Ownership{Mode: "2750", Owner: "plain"}, ParentOptions: kinds.ParentOptions{Parents: true},
		},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "stat -c '%F %a %U' /srv/new/data", Want: "directory 2750 plain",
		Damage: []jobstest.Damage{
			{Script: "chown root /srv/new/data; chmod 2777 /srv/new/data", Drift: []schemas.Drift{"mode 2777", "owner root"}},
			{Script: "rmdir /srv/new/data", Drift: []schemas.Drift{schemas.DriftMissing}},
		},
	}, {
		Name:  "found",
		Given: "mkdir -m 755 /srv/found; touch /srv/found/theirs",
		Spec:  kinds.Dir{Path: "/srv/found", Ownership: kinds.Ownership{Mode: "0700"}},
		Drift: []schemas.Drift{"mode 0755"},
		Probe: "stat -c %a /srv/found; ls /srv/found", Want: "700 theirs",
		Damage: []jobstest.Damage{{Script: "chmod 711 /srv/found", Drift: []schemas.Drift{"mode 0711"}}},
		Leaves: []string{"/srv/found"}, Undone: "700 theirs",
	}, {
		Name:  "with the ownership of all beneath",
		Given: "mkdir -p /srv/owned/sub; touch /srv/owned/sub/f; chmod 666 /srv/owned/sub/f",
		Spec: kinds.Dir{
			Path: "/srv/owned", Ownership: kinds.Ownership{Owner: "plain"}, EnforceOwnership: true, EntryModes: kinds.EntryModes{FileMode: "go-w", DirMode: "2750"},
		},
		Drift: []schemas.Drift{"owner root", `mode or owner of "sub" and 1 more`},
		Probe: "cd /srv/owned; stat -c '%a %U' . sub sub/f", Want: "755 plain 2750 plain 644 plain",
		Damage: []jobstest.Damage{
			{Script: "chown root /srv/owned/sub/f", Drift: []schemas.Drift{`mode or owner of "sub/f"`}},
			{Script: "chmod g-s /srv/owned/sub; chmod 664 /srv/owned/sub/f", Drift: []schemas.Drift{`mode or owner of "sub" and 1 more`}},
		},
		Leaves: []string{"/srv/owned"}, Undone: "755 plain 2750 plain 644 plain",
	}})
}
