package account_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestGroupConforms(t *testing.T) {
	jobstest.Run(t, "group", []jobstest.Case{{
		Name:  "new",
		Spec:  kinds.Group{Account: kinds.Account{Name: "app"}, GID: new(field.ID(4000)), Members: []string{"plain"}, ExclusiveMembers: true},
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: "grep ^app: /etc/group", Want: "app:x:4000:plain",
		Damage: []jobstest.Damage{
			{Script: "sed -i s/^app:x:4000/app:x:4001/ /etc/group", Drift: []schemas.Drift{"gid 4001"}},
			{Script: "sed -i '/^app:/s/plain/careful/' /etc/group", Drift: []schemas.Drift{"lacks plain", "also has careful"}},
		},
	}, {
		Name:  "found",
		Spec:  kinds.Group{Account: kinds.Account{Name: "staff"}, Members: []string{"careful"}},
		Drift: []schemas.Drift{"lacks careful"},
		Probe: "id -Gn careful", Want: "careful staff",
		Damage: []jobstest.Damage{{Script: "sed -i '/^staff:/s/careful//' /etc/group", Drift: []schemas.Drift{"lacks careful"}}},
	}})
}
