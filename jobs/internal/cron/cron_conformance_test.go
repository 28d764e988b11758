package cron_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestCronConforms(t *testing.T) {
	jobstest.Run(t, "cron", []jobstest.Case{{
		Name:  "new, beside another",
		Given: "echo '0 1 * * * theirs' | crontab -u plain -",
		Spec:  kinds.Cron{Name: "new", User: "plain", Schedule: "0 2 * * *", Command: "ours"},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "crontab -u plain -l", Want: "0 1 * * * theirs 0 2 * * * ours # tfsystem[new]",
		Damage: []jobstest.Damage{
			{Script: "crontab -u plain -l | sed 's/^0 2/0 3/' | crontab -u plain -", Drift: []schemas.Drift{"schedule"}},
			{Script: "echo '0 1 * * * theirs' | crontab -u plain -", Drift: []schemas.Drift{schemas.DriftMissing}},
		},
	}, {
		Name: "new, with its file", Needs: jobstest.CronDir,
		Spec:  kinds.Cron{Name: "new", File: "app", Schedule: "@daily", Command: "ours"},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "stat -c '%a %U' /etc/cron.d/app; cat /etc/cron.d/app", Want: "600 root @daily root ours # tfsystem[new]",
		Damage: []jobstest.Damage{{Script: "sed -i s/root/plain/ /etc/cron.d/app", Drift: []schemas.Drift{"user"}}},
	}, {
		Name:  "found",
		Given: "echo '0 1 * * * theirs # tfsystem[found]' | crontab -u careful -",
		Spec:  kinds.Cron{Name: "found", User: "careful", Schedule: "0 1 * * *", Command: "ours"},
		Drift: []schemas.Drift{"command"},
		Probe: "crontab -u careful -l", Want: "0 1 * * * ours # tfsystem[found]",
		Damage: []jobstest.Damage{{Script: "crontab -u careful -l | sed p | crontab -u careful -", Drift: []schemas.Drift{"duplicated"}}},
		Undone: "0 1 * * * ours # tfsystem[found]",
	}, {
		Name: "Ansible's, in a file", Needs: jobstest.CronDir,
		Given: `printf '#Ansible: taken\n@daily nobody-here theirs\n' >/etc/cron.d/ansible`,
		Spec:  kinds.Cron{Name: "taken", File: "ansible", Schedule: "@daily", Command: "ours"},
		Drift: []schemas.Drift{"user", "command"},
		Probe: "cat /etc/cron.d/ansible", Want: "@daily root ours # tfsystem[taken]",
		Damage: []jobstest.Damage{{Script: `printf '#Ansible: taken\n@daily root ours\n' >>/etc/cron.d/ansible`, Drift: []schemas.Drift{"duplicated"}}},
		Undone: "@daily root ours # tfsystem[taken]", Leaves: []string{"/etc/cron.d/ansible"},
	}})
}
