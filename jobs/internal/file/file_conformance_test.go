package file_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestFileConforms(t *testing.T) {
	jobstest.Run(t, "file", []jobstest.Case{{
		Name: "new, with its parents",
		Spec: kinds.File{
			Path: "/srv/new/etc/app.conf", Content: new(field.Content("port 80\n")),
			Ownership: kinds.Ownership{Mode: "0640", Owner: "plain", Group: "adm"}, ParentOptions: kinds.ParentOptions{Parents: true},
		},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "cd /srv/new/etc && stat -c '%a %U:%G' app.conf && cat app.conf", Want: "640 plain:adm port 80",
		Damage: []jobstest.Damage{
			{Script: "echo port 81 >/srv/new/etc/app.conf", Drift: []schemas.Drift{schemas.DriftContent}},
			{Script: "cd /srv/new/etc; chmod 666 app.conf; chown root:root app.conf", Drift: []schemas.Drift{"mode 0666", "owner root", "group root"}},
			{Script: "rm /srv/new/etc/app.conf", Drift: []schemas.Drift{schemas.DriftMissing}},
		},
	}, {
		Name:  "found",
		Given: "echo theirs >/srv/found; chmod 604 /srv/found; chown plain /srv/found",
		Spec:  kinds.File{Path: "/srv/found", Content: new(field.Content("ours\n"))},
		Drift: []schemas.Drift{schemas.DriftContent},
		Probe: "stat -c '%a %U' /srv/found; cat /srv/found", Want: "604 plain ours",
		Damage: []jobstest.Damage{{Script: "echo more >>/srv/found", Drift: []schemas.Drift{schemas.DriftContent}}},
		Leaves: []string{"/srv/found"}, Undone: "604 plain ours",
	}, {
		Name:  "a symbolic mode",
		Given: "echo theirs >/srv/open; chmod 4777 /srv/open",
		Spec:  kinds.File{Path: "/srv/open", Ownership: kinds.Ownership{Mode: "go-w"}},
		Drift: []schemas.Drift{"mode 4777"},
		Probe: "stat -c %a /srv/open", Want: "4755",
		Damage: []jobstest.Damage{{Script: "chmod g+w /srv/open", Drift: []schemas.Drift{"mode 4775"}}},
		Leaves: []string{"/srv/open"}, Undone: "4755",
	}, {
		Name:  "a copy",
		Given: "echo one >/srv/source; chmod 600 /srv/source",
		Spec:  kinds.File{Path: "/srv/copy", RemoteSource: "/srv/source"},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "stat -c %a /srv/copy; cmp /srv/source /srv/copy && echo same", Want: "600 same",
		Damage: []jobstest.Damage{
			{Script: "echo edited >/srv/copy", Drift: []schemas.Drift{schemas.DriftContent}},
			{Script: "echo two >/srv/source", Drift: []schemas.Drift{schemas.DriftContent}},
		},
		Leaves: []string{"/srv/source"},
	}, {
		Name:  "only if missing",
		Spec:  kinds.File{Path: "/srv/seed", Content: new(field.Content("seed\n")), OnlyIfMissing: true},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "cat /srv/seed", Want: "seed",
		Damage: []jobstest.Damage{{Script: "rm /srv/seed", Drift: []schemas.Drift{schemas.DriftMissing}}},
	}, {
		Name:  "absent",
		Given: "touch /srv/unwanted",
		Spec:  kinds.File{Path: "/srv/unwanted", Ensure: schemas.Absent},
		Drift: []schemas.Drift{schemas.DriftPresent},
		Probe: "ls /srv/unwanted || echo gone", Want: "gone",
		Damage: []jobstest.Damage{{Script: "touch /srv/unwanted", Drift: []schemas.Drift{schemas.DriftPresent}}},
		Leaves: []string{"/srv/unwanted"}, Undone: "gone",
	}})
}
