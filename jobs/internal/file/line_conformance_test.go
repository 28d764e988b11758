package file_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestLineConforms(t *testing.T) {
	jobstest.Run(t, "file_line", []jobstest.Case{{
		Name:  "new, with its file",
		Spec:  kinds.Line{Path: "/srv/new", Line: "port 80", Create: true},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "cat /srv/new", Want: "port 80",
		Damage: []jobstest.Damage{{Script: ": >/srv/new", Drift: []schemas.Drift{schemas.DriftMissing}}},
	}, {
		Name:  "new, among others",
		Given: `printf 'first\nlast\n' >/srv/among`,
		Spec:  kinds.Line{Path: "/srv/among", Line: "middle", After: "^first"},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "cat /srv/among", Want: "first middle last",
		Damage: []jobstest.Damage{{Script: "sed -i /middle/d /srv/among", Drift: []schemas.Drift{schemas.DriftMissing}}},
	}, {
		Name:  "found",
		Given: `printf 'first\nport 22\nlast\n' >/srv/found`,
		Spec:  kinds.Line{Path: "/srv/found", Line: "port 80", Match: "^port "},
		Drift: []schemas.Drift{"line differs"},
		Probe: "cat /srv/found", Want: "first port 80 last",
		Damage: []jobstest.Damage{{Script: "sed -i s/80/81/ /srv/found", Drift: []schemas.Drift{"line differs"}}},
	}, {
		Name:  "backrefs",
		Given: `printf 'first\nlisten a:22\n' >/srv/backrefs`,
		Spec:  kinds.Line{Path: "/srv/backrefs", Line: `\1:80`, Match: `^(listen \w+):`, Backrefs: true},
		Drift: []schemas.Drift{"line differs"},
		Probe: "cat /srv/backrefs", Want: "first listen a:80",
		Damage: []jobstest.Damage{{Script: "sed -i s/80/22/ /srv/backrefs", Drift: []schemas.Drift{"line differs"}}},
	}})
}
