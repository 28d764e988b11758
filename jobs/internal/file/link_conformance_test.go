package file_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestLinkConforms(t *testing.T) {
	jobstest.Run(t, "link", []jobstest.Case{{
		Name:  "new",
		Spec:  kinds.Link{Path: "/srv/new", Target: "releases/2"},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "readlink /srv/new", Want: "releases/2",
		Damage: []jobstest.Damage{
			{Script: "ln -sfn releases/3 /srv/new", Drift: []schemas.Drift{"target"}},
			{Script: "rm /srv/new", Drift: []schemas.Drift{schemas.DriftMissing}},
		},
	}, {
		Name:  "found",
		Given: "ln -s releases/1 /srv/found",
		Spec:  kinds.Link{Path: "/srv/found", Target: "releases/2"},
		Drift: []schemas.Drift{"target"},
		Probe: "readlink /srv/found", Want: "releases/2",
		Damage: []jobstest.Damage{{Script: "ln -sfn releases/3 /srv/found", Drift: []schemas.Drift{"target"}}},
	}, {
		Name:  "in place of a file",
		Given: "echo theirs >/srv/forced",
		Spec:  kinds.Link{Path: "/srv/forced", Target: "releases/2", Force: true},
		Drift: []schemas.Drift{"not a link"},
		Probe: "readlink /srv/forced", Want: "releases/2",
		Damage: []jobstest.Damage{{Script: "rm /srv/forced; echo again >/srv/forced", Drift: []schemas.Drift{"not a link"}}},
		Leaves: []string{"/srv/forced"}, Undone: "releases/2",
	}})
}
