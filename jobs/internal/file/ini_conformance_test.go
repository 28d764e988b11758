package file_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestIniConforms(t *testing.T) {
	differs := []schemas.Drift{"values"}
	jobstest.Run(t, "ini", []jobstest.Case{{
		Name:  "new, with its section and file",
		Spec:  kinds.Ini{Path: "/srv/new.ini", Section: "s", Values: kinds.IniValues{"port": new("80")}, Separator: "=", Create: true},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "cat /srv/new.ini", Want: "[s] port=80",
		Damage: []jobstest.Damage{{Script: "sed -i 's/=/ = /' /srv/new.ini", Drift: differs}},
	}, {
		Name:  "found",
		Given: `printf '[s]\r\nold=1\r\nport=22 ; ssh\r\n[t]\r\nport=23' >/srv/found.ini`,
		Spec:  kinds.Ini{Path: "/srv/found.ini", Section: "s", Values: kinds.IniValues{"port": new("80"), "old": nil, "new": new("")}},
		Drift: differs,
		Probe: "cat /srv/found.ini", Want: "[s] port=80 new= [t] port=23",
		Damage: []jobstest.Damage{{Script: "sed -i '/^new/a port=81' /srv/found.ini", Drift: differs}},
	}})
}
