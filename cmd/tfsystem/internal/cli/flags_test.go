package cli

import (
	"strings"
	"testing"
	"time"
)

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 3, 2, 9, 14, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"now": "03-02 08:14", "90m": "03-02 06:44", "2d": "02-28 08:14", "1d12h": "02-28 20:14", "2026-03-01": "02-28 23:00",
		"2026-03-01 10:30": "03-01 09:30", "2026-03-01T10:30:00": "03-01 09:30", "2026-03-01T10:30:00.5Z": "03-01 10:30",
		"": "", "30": "", "-2h": "", "d": "", "2w": "", "01/03/2026": "", "0001-01-01T00:00:00Z": "",
	} {
		if got, err := parseTime(text, now); (err != nil) != (want == "") || err == nil && got.UTC().Format("01-02 15:04") != want {
			t.Errorf("%q is %v (%v), want %q", text, got, err, want)
		}
	}
}

func FuzzTime(f *testing.F) {
	for _, seed := range []string{"99999d1.5h", "2026-03-02 09:14", "2026-03-02T09:14:00+01:00"} {
		f.Add(seed)
	}
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		// An age that overflowed into the future would have a prune delete everything.
		if moment, err := parseTime(text, now); err == nil && (moment.IsZero() || moment.After(now) && !strings.Contains(text, "-")) {
			t.Fatalf("%q is read as %s", text, moment)
		}
	})
}
