package file_test

import (
	"testing"

	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestBlockConforms(t *testing.T) {
	jobstest.Run(t, "file_block", []jobstest.Case{{
		Name:  "new, with its file",
		Spec:  kinds.Block{Path: "/srv/new", Name: "app", Content: new(kinds.BlockContent("one\ntwo\n")), Create: true},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "sed 's/^#.*/marker/' /srv/new", Want: "marker one two marker",
		Damage: []jobstest.Damage{{Script: "sed -i /two/d /srv/new", Drift: []schemas.Drift{schemas.DriftContent}}},
	}, {
		Name:  "new, after a last line with no end",
		Given: "printf theirs >/srv/unended",
		Spec:  kinds.Block{Path: "/srv/unended", Name: "app", Content: new(kinds.BlockContent("ours\n"))},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "sed 's/^#.*/marker/' /srv/unended", Want: "theirs marker ours marker",
		Damage: []jobstest.Damage{{Script: "printf theirs >/srv/unended", Drift: []schemas.Drift{schemas.DriftMissing}}},
	}, {
		Name: "found",
		Prepare: func(r rig.Rig) {
			r.Changes(kinds.Block{Path: "/srv/found", Name: "app", Content: new(kinds.BlockContent("theirs\n")), Create: true})
		},
		Given: "echo last >>/srv/found",
		Spec:  kinds.Block{Path: "/srv/found", Name: "app", Content: new(kinds.BlockContent("ours\n"))},
		Drift: []schemas.Drift{schemas.DriftContent},
		Probe: "sed 's/^#.*/marker/' /srv/found", Want: "marker ours marker last",
		Damage: []jobstest.Damage{{Script: "sed -i s/^ours/edited/ /srv/found", Drift: []schemas.Drift{schemas.DriftContent}}},
		Leaves: []string{"/srv/found"}, Undone: "marker ours marker last",
	}, {
		Name:  "new, with Ansible's markers",
		Given: "echo first >/srv/marker",
		Spec:  kinds.Block{Path: "/srv/marker", Name: "app", Marker: "# {mark} ANSIBLE MANAGED BLOCK", Content: new(kinds.BlockContent("ours"))},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "cat /srv/marker", Want: "first # BEGIN ANSIBLE MANAGED BLOCK ours # END ANSIBLE MANAGED BLOCK",
		Damage: []jobstest.Damage{{Script: "sed -i s/ours/edited/ /srv/marker", Drift: []schemas.Drift{schemas.DriftContent}}},
	}, {
		Name:  "taken over by its name",
		Given: `printf '# BEGIN app\ntheirs\n# END app\n' >/srv/taken`,
		Spec:  kinds.Block{Path: "/srv/taken", Name: "app", Content: new(kinds.BlockContent("ours"))},
		Drift: []schemas.Drift{schemas.DriftContent},
		Probe: "cat /srv/taken", Want: "# BEGIN app ours # END app",
		Damage: []jobstest.Damage{{Script: "sed -i s/ours/edited/ /srv/taken", Drift: []schemas.Drift{schemas.DriftContent}}},
		Undone: "# BEGIN app ours # END app", Leaves: []string{"/srv/taken"},
	}})
}
