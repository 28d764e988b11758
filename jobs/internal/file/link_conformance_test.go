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
	}})
}
