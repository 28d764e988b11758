package worker

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"terraform.local/tfsystem/jobs/record"
)

func TestASurveyWaitsForRoomButNotForHostsThatHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		room := newSurveyRoom()
		enter := func(wantWait time.Duration) (leave func()) {
			t.Helper()
			began := time.Now()
			_, leave, err := room.enter(t.Context(), func(context.Context) ([]record.ResourceProbe, error) {
				return make([]record.ResourceProbe, 2*maxHostProbes), nil
			})
			if waited := time.Since(began); err != nil || waited != wantWait {
				t.Fatalf("it waited %v, want %v: %v", waited, wantWait, err)
			}
			return leave
		}
		var hanging []func()
		for range maxProbes / maxHostProbes {
			enter(0)()
			hanging = append(hanging, enter(0))
		}
		enter(roomLease)()
		for _, leave := range hanging {
			leave() // The semaphore panics if room is given back twice.
		}
	})
}
