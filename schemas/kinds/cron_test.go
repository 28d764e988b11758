package kinds_test

import (
	"maps"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas/crontab"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestCronReadsBackUnchanged(t *testing.T) {
	piece := rapid.SampledFrom([]string{"a", " ", "%", `\`, "#", "'", `"`, "-", "]", "é", "045", "; ", ":", "# tfsystem[", `eval "$(printf '`})
	text := rapid.Map(rapid.SliceOfN(piece, 0, 6), func(pieces []string) string { return strings.Join(pieces, "") })
	rapid.Check(t, func(t *rapid.T) {
		address := kinds.Cron{Name: kinds.CronName("n" + text.Draw(t, "name")), File: kinds.CronFile(rapid.SampledFrom([]string{"", "f"}).Draw(t, "file"))}
		spec := address
		spec.Schedule, spec.Command = "0 3 * * *", kinds.CronCommand(text.Draw(t, "start")+"x"+text.Draw(t, "end"))
		spec.Env = rapid.MapOf(rapid.SampledFrom([]string{"A", "B"}), text).Draw(t, "env")
		for _, dialect := range []crontab.Dialect{crontab.Vixie, crontab.BusyBox} {
			line := spec.Entry().Line(dialect)
			read := address.Read(line, dialect)
			if !spec.Entry().Labels(line) || read.Schedule != spec.Schedule || read.Command != spec.Command || !maps.Equal(read.Env, spec.Env) {
				t.Fatalf("%s was read as %+v", line, read)
			}
		}
		if parsed := kinds.ParseCronKey(spec.Key()); parsed.Name != spec.Name || parsed.File != spec.File {
			t.Fatalf("%s was read as %+v", spec.Key(), parsed)
		}
	})
}

func TestCronSchedules(t *testing.T) {
	for _, good := range []string{"@reboot", "*/15 8-18 1,15 JAN-jun mon-fri", " 0\t0 * * 7 ", "0-30/10 * * * *"} {
		if err := crontab.Schedule(good).Check(); err != nil {
			t.Errorf("%q: %v", good, err)
		}
	}
	for _, bad := range []string{
		"", "@often", "* * * *", "* * * * * *", "60 * * * *", "* * 0 * *", "*/0 * * * *", "5/10 * * * *",
		"1, * * * *", "* * * * fri-sun", "* * * * monday", "+1 * * * *", "@daily\n",
	} {
		if crontab.Schedule(bad).Check() == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
	weekend := kinds.Cron{Name: "n", Schedule: "0 0 * * 6-7", Command: "true"}
	if line := weekend.Entry().Line(crontab.BusyBox); line != "0 0 * * 0,6 true # tfsystem[n]" {
		t.Errorf("BusyBox gets %s", line)
	}
}

func TestCronRefusals(t *testing.T) {
	for want, spec := range map[string]kinds.Cron{
		"command: must be one line": {Command: "a\nb"},
		"cron reads only 998":       {Command: kinds.CronCommand(strings.Repeat("%", 500))},
		"cron would ignore":         {Command: "true", File: "a.b"},
		`env: "A" must be one line`: {Command: "true", Env: map[string]string{"A": "a\nb"}},
		"command: is required":      {},
	} {
		spec.Name, spec.Schedule = "n", "@daily"
		if err := field.Validate(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
