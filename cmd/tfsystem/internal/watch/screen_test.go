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

func TestWatchFitsAnyScreen(t *testing.T) {
	ownCodes := regexp.MustCompile(`\x1b\[(\?\d+[hl]|\d*m|H|2K|J)`)
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"\x1b]0;x\a", "a\nb", strings.Repeat("広", 90)}))
		notes := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) progress.Note {
			return progress.Note{Host: text.Draw(t, "host"), Thing: summary.Thing{Key: text.Draw(t, "key")}, Text: text.Draw(t, "text"), Took: time.Second}
		}), 0, maxNotes)
		frame := frame{Overview: progress.Overview{
			Summary:  progress.Summary{Run: summary.Run{Run: schemas.Run{ID: "r", Dir: text.Draw(t, "dir")}, Changes: summary.Progress{Ended: 50_000, Total: 200_000}}},
			Hosts:    progress.Hosts{Done: 9000, Running: 990, Failed: 10},
			Failures: notes.Draw(t, "failures"), Waits: notes.Draw(t, "waits"), Slowest: notes.Draw(t, "slowest"),
		}}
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
