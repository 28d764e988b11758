package worker

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestConnectionIsHeldForTheNextJobOfItsHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all visits
		released := 0
		release := func() { released++ }
		expect := func(want int, when string) {
			t.Helper()
			if synctest.Wait(); released != want {
				t.Fatalf("%s: %d releases, want %d", when, released, want)
			}
		}
		first, second, third, other := all.announce("web"), all.announce("web"), all.announce("web"), all.announce("db")

		first.arrive()
		first.depart(release)
		other.arrive()
		expect(0, "while a job is expected")
		second.arrive()
		second.arrive()
		expect(1, "once that has connected")

		second.depart(release)
		time.Sleep(handoverWait)
		expect(2, "when the next is late")
		third.arrive()
		expect(2, "when it comes after all")
		third.depart(release)
		expect(3, "after the last job")
		if len(all.byHost) != 0 {
			t.Errorf("hosts without jobs are remembered: %v", all.byHost)
		}
	})
}
