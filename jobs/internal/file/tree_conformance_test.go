package file_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestTreeConforms(t *testing.T) {
	site := treeOf(t, map[string]string{"index": "hello\n", "css/site": "plain\n"})
	jobstest.Run(t, "dir", []jobstest.Case{{
		Name:  "new",
		Spec:  kinds.Dir{Path: "/srv/new", Tree: site, Purge: true},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "cd /srv/new && grep -r . . | sort", Want: "./css/site:plain ./index:hello",
		Damage: []jobstest.Damage{
			{Script: "echo edited >/srv/new/index", Drift: []schemas.Drift{`changed "index"`}},
			{Script: "cd /srv/new; rm css/site; echo x >stray", Drift: []schemas.Drift{`missing "css/site"`, `extra "stray"`}},
		},
	}, {
		Name:  "found",
		Given: "mkdir /srv/found; cd /srv/found; echo old >index; echo theirs >notes",
		Spec:  kinds.Dir{Path: "/srv/found", Tree: site},
		Drift: []schemas.Drift{"source", `missing "css" and 1 more`, `changed "index"`},
		Probe: "cd /srv/found && grep -r . . | sort", Want: "./css/site:plain ./index:hello ./notes:theirs",
		Damage: []jobstest.Damage{{Script: "rm /srv/found/css/site", Drift: []schemas.Drift{`missing "css/site"`}}},
		Leaves: []string{"/srv/found/index"}, Undone: "./index:hello ./notes:theirs",
	}, {
		Name:  "purged, but for what is excluded",
		Given: "mkdir -p /srv/kept/uploads /srv/kept/var; cd /srv/kept; touch uploads/a var/app.log var/stray",
		Spec:  kinds.Dir{Path: "/srv/kept", Tree: site, Purge: true, Exclude: kinds.PathPatterns{"/uploads", "*.log"}},
		Drift: []schemas.Drift{"source", `missing "css" and 2 more`, `extra "var/stray"`},
		Probe: "cd /srv/kept && find . -type f | sort", Want: "./css/site ./index ./uploads/a ./var/app.log",
		Damage: []jobstest.Damage{{Script: "mkdir /srv/kept/css/uploads; touch /srv/kept/css/uploads/a", Drift: []schemas.Drift{`extra "css/uploads" and 1 more`}}},
		Leaves: []string{"/srv/kept/var"}, Undone: "./uploads/a ./var/app.log",
	}})
}
