package schedule

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestConnectionIsHeldForTheNextJobOfItsHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all Handoff
		released := 0
		release := func() { released++ }
		expect := func(want int, when string) {
			t.Helper()
			if synctest.Wait(); released != want {
				t.Fatalf("%s: %d releases, want %d", when, released, want)
			}
		}
		first, second, third, other := all.Reserve("web"), all.Reserve("web"), all.Reserve("web"), all.Reserve("db")

		first.Connected()
		first.Pass(release)
		other.Connected()
		expect(0, "while a job is expected")
		second.Connected()
		second.Connected()
		expect(1, "once that has connected")

		second.Pass(release)
		time.Sleep(handoffTimeout)
		expect(2, "when the next is late")
		third.Connected()
		expect(2, "when it comes after all")
		third.Pass(release)
		expect(3, "after the last job")
		if len(all.byHost) != 0 {
			t.Errorf("hosts without jobs are remembered: %v", all.byHost)
		}
	})
}
