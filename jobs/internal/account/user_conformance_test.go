package account_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestUserConforms(t *testing.T) {
	jobstest.Run(t, "user", []jobstest.Case{{
		Name:  "new",
		Spec:  kinds.User{Account: kinds.Account{Name: "ada"}, UID: new(field.ID(4000)), Shell: "/bin/sh", Groups: []string{"adm"}},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "id -Gn ada && grep ^ada: /etc/passwd | cut -d: -f3,6,7 && stat -c %U /home/ada", Want: "ada adm 4000:/home/ada:/bin/sh ada",
		Damage: []jobstest.Damage{
			{Script: "sed -i '/^ada:/s|/bin/sh|/bin/false|' /etc/passwd", Drift: []schemas.Drift{"shell /bin/false"}},
			{Script: "sed -i '/^adm:/s/ada$//' /etc/group", Drift: []schemas.Drift{"not in adm"}},
		},
		Leaves: []string{"/home/ada"},
	}, {
		Name:  "found",
		Spec:  kinds.User{Account: kinds.Account{Name: "plain"}, Comment: new(kinds.PasswdField("Plain")), Groups: []string{"staff"}},
		Drift: []schemas.Drift{"comment", "not in staff"},
		Probe: "id -Gn plain; grep ^plain: /etc/passwd | cut -d: -f5", Want: "plain staff Plain",
		Damage: []jobstest.Damage{{Script: "sed -i s/:Plain:/:Other:/ /etc/passwd", Drift: []schemas.Drift{"comment"}}},
		Leaves: []string{"/etc/passwd"}, Undone: "plain Plain",
	}, {
		Name:  "found, with limits",
		Given: "sed -i '/^careful:/s/:0:99999:7:::$/:3:99999:7::30000:/' /etc/shadow",
		Spec: kinds.User{
			Account: kinds.Account{Name: "careful"},
			Aging:   kinds.Aging{Expires: kinds.Never, PasswordMaxDays: new(kinds.AgingDays(9000)), PasswordMinDays: new(kinds.NoLimit)},
		},
		Drift: []schemas.Drift{"expires", "password_max_days", "password_min_days"},
		Probe: "grep ^careful: /etc/shadow | cut -d: -f4-", Want: ":9000:7:::",
		Damage: []jobstest.Damage{{Script: "sed -i /^careful:/s/:9000:/:1:/ /etc/shadow", Drift: []schemas.Drift{"password_max_days"}}},
	}, {
		Name: "new, with limits",
		Spec: kinds.User{
			Account: kinds.Account{Name: "guest"}, CreateHome: new(false),
			Aging: kinds.Aging{Expires: "2030-01-31", PasswordMinDays: new(kinds.AgingDays(1))},
		},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "grep ^guest: /etc/shadow | cut -d: -f4,8", Want: "1:21945",
		Damage: []jobstest.Damage{{Script: "sed -i s/:21945:$/:0:/ /etc/shadow", Drift: []schemas.Drift{"expires"}}},
	}})
}
