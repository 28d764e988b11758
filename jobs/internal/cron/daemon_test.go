package cron

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"terraform.local/tfsystem/jobs/internal/texts"
	"terraform.local/tfsystem/schemas/crontab"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, wins
	goleak.VerifyTestMain(m)
}

func TestNeighbours(t *testing.T) {
	own := kinds.Cron{Name: "own", File: "f", User: "me", Schedule: "@daily", Command: "x"}
	type sample struct{ line, foreign, user string }
	samples := []sample{
		{own.Entry().Line(crontab.Vixie), "", ""},
		{" # 0 0 1 1 * ann x", "", ""},
		{"\t", "", ""},
		{"A = a b c d e f", "A = a b c d e f\n", ""},
		{"@daily\tann A=b x", "@daily A=b x\n", "ann"},
		{" 0 0 1 1 * root x", "0 0 1 1 * x\n", ""},
		{"0 0 1 1 * bob x # tfsystem[other]", "", "bob"},
	}
	rapid.Check(t, func(t *rapid.T) {
		var lines []string
		var want otherLines
		for _, s := range rapid.SliceOf(rapid.SampledFrom(samples)).Draw(t, "lines") {
			lines = append(lines, s.line)
			if want.foreign += s.foreign; s.user != "" && !slices.Contains(want.users, s.user) {
				want.users = append(want.users, s.user)
			}
		}
		if got := readOtherLines(strings.Join(lines, "\n"), own); got.foreign != want.foreign || !slices.Equal(got.users, want.users) || got.unfinished {
			t.Fatalf("got %+v, want %+v", got, want)
		}
	})
}

func FuzzNeighbours(f *testing.F) {
	f.Add("A=b\r\n\r\n@daily ann\n0 0 1 1 * bob x")
	f.Fuzz(func(t *testing.T, text string) {
		got := readOtherLines(text, kinds.Cron{Name: "own"})
		if got.foreign != texts.Terminated(got.foreign) || slices.ContainsFunc(got.users, func(user string) bool { return !strings.Contains(text, user) }) {
			t.Fatalf("%q gave %+v", text, got)
		}
	})
}
