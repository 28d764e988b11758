package wire

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas"
)

func TestTokensAreLiteralAndDistinct(t *testing.T) {
	t.Parallel()
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a._%*> 2E5F]{0,4}`), rapid.StringN(300, 500, -1))
	rapid.Check(t, func(t *rapid.T) {
		a, b := text.Draw(t, "a"), text.Draw(t, "b")
		if got := Token(a); got == "" || len(got) > maxToken || strings.ContainsAny(got, ".*> \t\r\n") {
			t.Fatalf("%q is not a literal token", got)
		}
		if a != b && Token(a) == Token(b) {
			t.Fatalf("both are %q", Token(a))
		}
	})
}

func FuzzJob(f *testing.F) {
	f.Add([]byte(`{"version":1,"id":"a.*","run":{"id":">"},"target":{"host":"u@[::1]:2","pool":"a b"},"kind":"file","action":"observe","timeout":"1s"}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		// Even a job that is refused must have a subject for its outcome.
		job, _ := ParseJob(JobsPrefix+"default.0.web", 1, data)
		outcome := EventSubject(&job, schemas.Finished)
		if job.ID == "" || job.Target.Host == "" || !IsEventSubject(outcome) || strings.Contains(outcome+".", "..") || len(outcome) > 5*maxToken {
			t.Fatalf("%s has the subject %q", data, outcome)
		}
		if subject := JobSubject(job.Target); PartitionOf(subject) != int(partition(job.Target)) || strings.Count(subject, ".") != 4 {
			t.Fatalf("%s has the subject %q", data, subject)
		}
	})
}
