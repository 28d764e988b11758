package system_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestHostnameConforms(t *testing.T) {
	const probe = "uname -n; cat /etc/hostname; grep ^127.0.1.1 /etc/hosts | cut -d' ' -f1,2"
	jobstest.Run(t, "hostname", []jobstest.Case{{
		Name:  "found",
		Given: "uname -n >/etc/hostname",
		Spec:  kinds.Hostname{Name: "web.example.test"},
		Drift: []schemas.Drift{"name", "another name at boot", "its line in /etc/hosts"},
		Probe: probe, Want: "web.example.test web.example.test 127.0.1.1 web.example.test",
		Damage: []jobstest.Damage{
			{Script: "hostname localhost", Drift: []schemas.Drift{"name"}},
			{Script: "echo other >/etc/hostname; sed -i /^127.0.1.1/d /etc/hosts", Drift: []schemas.Drift{"another name at boot", "its line in /etc/hosts"}},
		},
	}, {
		Name:  "new, with its file",
		Given: "rm -f /etc/hostname",
		Spec:  kinds.Hostname{Name: "db"},
		Drift: []schemas.Drift{"name", "another name at boot", "its line in /etc/hosts"},
		Probe: probe, Want: "db db 127.0.1.1 db",
		Damage: []jobstest.Damage{{Script: "rm /etc/hostname", Drift: []schemas.Drift{"another name at boot"}}},
	}})
}
