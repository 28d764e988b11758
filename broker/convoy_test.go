package broker

import (
	"slices"
	"sync"
	"testing"

	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestBatchesForOneFleetKeepInStep(t *testing.T) {
	t.Parallel()
	e := open(t, newDataDir(t))
	fleet := numbered(window + convoyLead + 2*burst)
	otherFleet := slices.Concat(fleet[1:], []string{"db"})

	var mu sync.Mutex
	arrived := map[string]int{}
	stuck, unstuck := make(chan struct{}), make(chan struct{})
	serve(t, e, func(d *Delivery) Ending {
		mu.Lock()
		if arrived[d.Job.Key]++; d.Job.Key == "/slow" && arrived["/slow"] == window {
			close(stuck)
		}
		mu.Unlock()
		if d.Job.Key == "/slow" {
			<-unstuck
		}
		return Ending{}
	})
	var running sync.WaitGroup
	run := func(path string, hosts []string) {
		results := 0
		if err := e.Client().Do(t.Context(), []Request{request(kinds.File{Path: field.FilePath(path)}, hosts...)}, func(Result) { results++ }); err != nil || results != len(hosts) {
			t.Errorf("%s: %d results, %v", path, results, err)
		}
	}
	running.Go(func() { run("/slow", fleet) })
	<-stuck
	running.Go(func() { run("/quick", fleet) })
	run("/elsewhere", otherFleet) // It would never end if it waited too.

	mu.Lock()
	if lead := arrived["/quick"] - window; lead >= convoyLead+burst {
		t.Errorf("the quick batch is %d jobs ahead", lead)
	}
	mu.Unlock()
	close(unstuck)
	running.Wait()
}
