package wire

import (
	"testing"
	"time"

	"terraform.local/tfsystem/schemas"
)

func TestOnlyTheFindingsOfDriftChecksExpireSoon(t *testing.T) {
	for operation, want := range map[string]time.Duration{"plan": 7 * 24 * time.Hour, "drift": time.Hour} {
		for _, outcome := range []schemas.Outcome{{Drift: []schemas.Drift{schemas.DriftMissing}}, {Failure: schemas.Failf(schemas.CodeUnreachable, "no")}} {
			event := schemas.Event{Action: schemas.Observe, Time: time.Now(), Run: schemas.Run{Operation: operation}, Outcome: &outcome}
			if got := Expiry(&event, false).Sub(event.Time); got != want {
				t.Errorf("%+v of a %s is kept for %v, want %v", outcome, operation, got, want)
			}
		}
	}
}
