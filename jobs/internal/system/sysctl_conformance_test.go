package system_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestSysctlConforms(t *testing.T) {
	const overridden = "another value at boot, from /etc/sysctl.conf"
	jobstest.Run(t, "sysctl", []jobstest.Case{{
		Name: "new", Needs: jobstest.Sysctl,
		Given: "mkdir -p /etc/sysctl.d",
		Spec:  kinds.Sysctl{Name: "kernel.msgmax", Value: new(kinds.SysctlValue("4000"))},
		Drift: []schemas.Drift{"value", "not set at boot"},
		Probe: "sysctl -n kernel.msgmax; grep -hs ^kernel.msgmax /etc/sysctl.d/*", Want: "4000 kernel.msgmax = 4000",
		Damage: []jobstest.Damage{
			{Script: "sysctl -w kernel.msgmax=5000", Drift: []schemas.Drift{"value"}},
			{Script: "rm /etc/sysctl.d/*msgmax*", Drift: []schemas.Drift{"not set at boot"}},
		},
	}, {
		Name: "found in a file that is read later", Needs: jobstest.Sysctl,
		Given: "mkdir -p /etc/sysctl.d; echo kernel.msgmnb=3000 >>/etc/sysctl.conf; sysctl -w kernel.msgmnb=3000",
		Spec:  kinds.Sysctl{Name: "kernel.msgmnb", Value: new(kinds.SysctlValue("4000"))},
		Drift: []schemas.Drift{"value", overridden},
		Probe: "sysctl -n kernel.msgmnb; grep -hs ^kernel.msgmnb /etc/sysctl.d/*msgmnb* /etc/sysctl.conf", Want: "4000 kernel.msgmnb = 4000",
		Damage: []jobstest.Damage{{Script: "sed -i 's/^#.*kernel.msgmnb/kernel.msgmnb/' /etc/sysctl.conf", Drift: []schemas.Drift{overridden}}},
	}})
}
