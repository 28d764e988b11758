package debconf_test

import (
	"testing"

	"terraform.local/tfsystem/jobs/jobstest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func answer(question string, kind kinds.DebconfType, value string) kinds.Debconf {
	return kinds.Debconf{Package: "lab", Question: kinds.DebconfQuestion(question), Type: kind, Value: new(kinds.DebconfValue(value))}
}

// ask prints what a package would be told of a question.
func ask(question string) string {
	return `printf '%s\n' 'GET ` + question + `' 'FGET ` + question + ` seen' | debconf-communicate`
}

func preseed(line string) string { return "echo '" + line + "' | debconf-set-selections" }

func TestDebconfConforms(t *testing.T) {
	const awkward = `é "a" $b #c: 'd' \`
	secret := kinds.Debconf{Package: "lab", Question: "lab/secret", Type: kinds.DebconfPassword, ValueWO: new(kinds.DebconfValue("hunter2"))}
	jobstest.Run(t, "debconf", []jobstest.Case{{
		Name: "new", Needs: jobstest.Apt,
		Spec:  answer("lab/new", "string", awkward),
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: ask("lab/new") + "; grep -c lab/new /var/cache/debconf/templates.dat", Want: "0 " + awkward + " 0 true 2",
		Damage: []jobstest.Damage{
			{Script: preseed("lab lab/new string other"), Drift: []schemas.Drift{"value"}},
			{Script: "echo PURGE | debconf-communicate lab", Drift: []schemas.Drift{schemas.DriftMissing}},
		},
	}, {
		Name: "found, of another package", Needs: jobstest.Apt,
		Given: preseed("other lab/found multiselect a") + " --unseen",
		Spec:  answer("lab/found", "multiselect", "b, c"),
		Drift: []schemas.Drift{"value", "package"},
		Probe: ask("lab/found") + "; debconf-show lab | grep -c found", Want: "0 b, c 0 true 1",
		Damage: []jobstest.Damage{{Script: preseed("lab lab/found multiselect b"), Drift: []schemas.Drift{"value"}}},
	}, {
		Name: "a password", Needs: jobstest.Apt,
		Spec:  secret,
		Drift: []schemas.Drift{schemas.DriftMissing},
		Probe: ask("lab/secret") + "; grep -rl hunter2 /var/cache/debconf /var/lib/tfsystem", Want: "0 hunter2 0 true /var/cache/debconf/passwords.dat",
		Damage: []jobstest.Damage{{Script: preseed("lab lab/secret password other"), Drift: []schemas.Drift{"value"}}},
	}})
}
