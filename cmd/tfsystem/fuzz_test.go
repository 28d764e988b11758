package main

import (
	"bytes"
	"strings"
	"testing"
	"time"
)

func FuzzSubmission(f *testing.F) {
	f.Add([]byte("\ufeff" + `{"target": {"host": "web1"}, "kind": "query", "action": "observe", "timeout": "1s", "spec": {"argv": ["uptime"]}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		written, err := readSubmission(bytes.NewReader(text))
		if err != nil {
			return
		}
		if request, err := written.request(); err == nil && (request.Spec.Validate() != nil || request.Recipients[0].Target.Host == "") {
			t.Fatalf("%s is accepted as %+v", text, request)
		}
	})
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
