package service_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestServiceConforms(t *testing.T) {
	up := kinds.ServiceSettings{State: kinds.ServiceRunning, Enabled: kinds.SwitchOn}
	down := kinds.ServiceSettings{State: kinds.ServiceStopped, Enabled: kinds.SwitchOff}
	jobstest.Run(t, "service", []jobstest.Case{{
		Name: "started and enabled", Needs: jobstest.Systemd,
		Given: servicePrelude + `unit idle $etc "$install"; systemctl daemon-reload`,
		Spec:  kinds.Service{Name: "idle", ServiceSettings: up},
		Drift: []schemas.Drift{"stopped", "not enabled"},
		Probe: "systemctl is-active idle; systemctl is-enabled idle", Want: "active enabled",
		Damage: []jobstest.Damage{
			{Script: "systemctl stop idle", Drift: []schemas.Drift{"stopped"}},
			{Script: "systemctl disable idle", Drift: []schemas.Drift{"not enabled"}},
		},
	}, {
		Name: "stopped and disabled", Needs: jobstest.Systemd,
		Given: servicePrelude + `unit busy $etc "$install"; systemctl enable --now busy`,
		Spec:  kinds.Service{Name: "busy", ServiceSettings: down},
		Drift: []schemas.Drift{"running", "enabled"},
		Probe: "systemctl is-active busy; systemctl is-enabled busy", Want: "inactive disabled",
		Damage: []jobstest.Damage{{Script: "systemctl start busy", Drift: []schemas.Drift{"running"}}},
	}, {
		Name: "stopped and disabled, with its socket", Needs: jobstest.Systemd,
		Given: servicePrelude + `unit knock $etc "$install"; printf '[Socket]\nListenStream=/run/knock\n[Install]\nWantedBy=sockets.target' >$etc/knock.socket
systemctl enable --now knock.socket`,
		Spec:  kinds.Service{Name: "knock", ServiceSettings: down},
		Drift: []schemas.Drift{"knock.socket not stopped", "knock.socket enabled"},
		Probe: "systemctl is-active knock knock.socket; systemctl is-enabled knock knock.socket", Want: "inactive inactive disabled disabled",
		Damage: []jobstest.Damage{{Script: "systemctl start knock.socket knock", Drift: []schemas.Drift{"running", "knock.socket not stopped"}}},
	}, {
		Name: "of a user", Needs: jobstest.Systemd,
		Given: userPrelude + `user_unit own /bin/true`,
		Spec:  kinds.Service{Name: "own", User: "plain", ServiceSettings: up},
		Drift: []schemas.Drift{kinds.DriftNoLinger, "stopped", "not enabled"},
		Probe: userPrelude + "ls /var/lib/systemd/linger; systemctl is-active user@$uid; own is-active own; own is-enabled own",
		Want:  "plain active active enabled",
		Damage: []jobstest.Damage{
			{Script: userPrelude + "own disable --now own", Drift: []schemas.Drift{"stopped", "not enabled"}},
			{Script: userPrelude + "systemctl stop user@$uid", Drift: []schemas.Drift{"stopped"}},
			{Script: "rm /var/lib/systemd/linger/plain", Drift: []schemas.Drift{kinds.DriftNoLinger}},
		},
	}, {
		Name: "started and enabled", Needs: jobstest.OpenRC,
		Given: `cd /etc/init.d; printf '%s\n' '#!/sbin/openrc-run' 'start() { touch /run/up; }' 'stop() { rm /run/up; }' >idle; chmod +x idle`,
		Spec:  kinds.Service{Name: "idle", ServiceSettings: up},
		Drift: []schemas.Drift{"stopped", "not enabled"},
		Probe: "ls /run/up; rc-update show default", Want: "/run/up idle | default",
		Damage: []jobstest.Damage{{Script: "rc-service idle stop; rc-update del idle default", Drift: []schemas.Drift{"stopped", "not enabled"}}},
	}})
}
