package watch

import (
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/tfsystem/internal/progress"
	"terraform.local/tfsystem/schemas"
)

var ownCodes = regexp.MustCompile(`\x1b\[(\?\d+[hl]|\d*m|H|2K|J)`)

func TestWatchFitsAnyScreen(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\x1b]0;x\a", "a\nb", strings.Repeat("広", 90)}))
		notes := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) progress.Note {
			return progress.Note{Host: text.Draw(t, "host"), Thing: progress.Thing{Name: text.Draw(t, "key")}, Text: text.Draw(t, "text"), Took: time.Second}
		}), 0, maxNotes)
		frame := frame{Overview: progress.Overview{
			Summary:  progress.Summary{Run: summary.Run{Run: schemas.Run{ID: "r", Dir: text.Draw(t, "dir")}, Changes: summary.Progress{Ended: 50_000, Total: 200_000}}},
			Hosts:    map[progress.Standing]int{progress.Done: 9000, progress.Running: 990, progress.Failed: 10},
			Failures: notes.Draw(t, "failures"), Waits: notes.Draw(t, "waits"), Slowest: notes.Draw(t, "slowest"),
			Unreached: notes.Draw(t, "unreached"), Drifts: notes.Draw(t, "drifts"),
		}}
		frame.Rollouts = []progress.Rollout{{Thing: progress.Thing{Name: text.Draw(t, "rollout")}, State: progress.RolloutStopped}}
		columns, rows := rapid.IntRange(1, 200).Draw(t, "columns"), rapid.IntRange(1, 50).Draw(t, "rows")
		var out strings.Builder
		screen := screen{out: &out, size: func() (int, int, error) { return columns, rows, nil }}
		screen.show(frame)
		shown := ownCodes.ReplaceAllString(out.String(), "")
		lines := strings.Split(shown, "\n")
		for _, line := range lines {
			if len(lines) > rows || len([]rune(line))+strings.Count(line, "広") > columns && !strings.ContainsFunc(line, unicode.IsMark) || strings.ContainsFunc(line, unicode.IsControl) {
				t.Fatalf("%q does not fit in\n%s", line, shown)
			}
		}
		for _, figure := range []string{" 25%  50,000/200,000", "9,000 done", "990 running", "10 failed"} {
			if columns >= 30 && rows >= 6 && !strings.Contains(shown, figure) {
				t.Fatalf("want %q in\n%s", figure, shown)
			}
		}
		screen.close()
		if !strings.Contains(out.String(), leaveScreen) {
			t.Fatal("the terminal is not restored")
		}
	})
}

func TestScreenOfARollout(t *testing.T) {
	frame := frame{Overview: progress.Overview{
		Summary: progress.Summary{
			Run:      summary.Run{Run: schemas.Run{ID: "r", Operation: "apply"}, Changes: summary.Progress{Ended: 2, Total: 2}},
			By:       progress.Person{Name: "ann", Verified: true},
			Rollouts: []progress.Rollout{{Thing: progress.Thing{Name: "App"}, State: progress.RolloutRunning, Through: 2, Hosts: 6, Pause: time.Minute}},
			Active:   true, State: summary.Running,
		},
		Hosts: map[progress.Standing]int{progress.Done: 2, progress.Waiting: 4},
	}}
	expect := func(texts ...string) {
		t.Helper()
		var out strings.Builder
		(&screen{out: &out, size: func() (int, int, error) { return 100, 30, nil }}).show(frame)
		shown := ownCodes.ReplaceAllString(out.String(), "")
		for _, text := range texts {
			if !strings.Contains(shown, text) {
				t.Errorf("want %q in\n%s", text, shown)
			}
		}
		if strings.Contains(out.String(), "["+string(green)+"m") {
			t.Errorf("something is green in %q", &out)
		}
	}
	expect("apply ann (verified)", "2 done", "4 waiting their turn", "Rollout  running, 2 of 6; next batch in 1m0s  App")

	frame.Active, frame.State, frame.Rollouts[0].State, frame.Rollouts[0].Pause = false, summary.Failed, progress.RolloutStopped, 0
	frame.Hosts, frame.Unreached = map[progress.Standing]int{progress.Done: 2, progress.NotReached: 4}, []progress.Note{{Host: "web3"}}
	expect("Run r  stopped after", "4 not reached", "Rollout  stopped after 2 of 6", "Not reached (first 1 of 4)\n  web3")
}
