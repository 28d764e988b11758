package broker_test

import (
	"slices"
	"sync"
	"testing"
	"time"

	"terraform.local/tfsystem/broker"
	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestBatchesForOneFleetKeepInStep(t *testing.T) {
	t.Parallel()
	e := bt.Open(t, bt.NewDataDir(t))
	fleet := bt.Numbered(broker.Window + broker.MaxLead + 2*natsconn.Burst)
	otherFleet := slices.Concat(fleet[1:], []string{"db"})

	var mu sync.Mutex
	arrived := map[string]int{}
	stuck, unstuck := make(chan struct{}), make(chan struct{})
	bt.Serve(t, e, func(d *broker.Delivery) broker.Ending {
		mu.Lock()
		if arrived[d.Job.Key]++; d.Job.Key == "/slow" && arrived["/slow"] == broker.Window {
			close(stuck)
		}
		mu.Unlock()
		if d.Job.Key == "/slow" {
			<-unstuck
		}
		return broker.Ending{}
	})
	var running sync.WaitGroup
	run := func(path string, hosts []string) {
		results := 0
		if err := e.Client().Do(t.Context(), []broker.Request{bt.Request(kinds.File{Path: field.FilePath(path)}, hosts...)}, func(broker.Result) { results++ }); err != nil || results != len(hosts) {
			t.Errorf("%s: %d results, %v", path, results, err)
		}
	}
	running.Go(func() { run("/slow", fleet) })
	<-stuck
	running.Go(func() { run("/quick", fleet) })
	run("/elsewhere", otherFleet) // It would never end if it waited too.

	mu.Lock()
	if lead := arrived["/quick"] - broker.Window; lead >= broker.MaxLead+natsconn.Burst {
		t.Errorf("the quick batch is %d jobs ahead", lead)
	}
	mu.Unlock()
	close(unstuck)
	running.Wait()
}

func TestHostsThatHangHoldUpNoOthersOfTheirBatch(t *testing.T) {
	t.Parallel()
	e := bt.Open(t, bt.NewDataDir(t))
	const hanging, sound = 2 * broker.MinShare, 100
	fleet := bt.Numbered(hanging + sound)
	released := make(chan struct{})
	bt.Serve(t, e, func(d *broker.Delivery) broker.Ending {
		if slices.Index(fleet, d.Job.Target.Host) < hanging {
			<-released
		}
		return broker.Ending{}
	})
	request := bt.Request(kinds.File{Path: "/f"}, fleet...)
	request.Weight = broker.WorkerCapacity
	results := 0
	err := e.Client().Do(t.Context(), []broker.Request{request}, func(broker.Result) {
		if results++; results == sound {
			close(released)
		}
	})
	if err != nil || results != len(fleet) {
		t.Errorf("%d results, %v", results, err)
	}
}

func TestABatchPublishesNoMoreThanItsShareAhead(t *testing.T) {
	t.Parallel()
	e := bt.Open(t, bt.NewDataDir(t))
	var mu sync.Mutex
	var queued []time.Time
	all := make(chan struct{})
	bt.Serve(t, e, func(d *broker.Delivery) broker.Ending {
		mu.Lock()
		if queued = append(queued, d.Queued); len(queued) == broker.MinShare+1 {
			close(all)
		}
		mu.Unlock()
		<-all
		return broker.Ending{}
	})
	request := bt.Request(kinds.File{Path: "/f"}, bt.Numbered(broker.MinShare+1)...)
	request.Weight = broker.WorkerCapacity
	began := time.Now()
	if err := e.Client().Do(t.Context(), []broker.Request{request}, func(broker.Result) {}); err != nil {
		t.Fatal(err)
	}
	if waited := slices.MaxFunc(queued, time.Time.Compare).Sub(began); waited < broker.StallTime {
		t.Errorf("the job past the share was queued after %v, with no outcome yet", waited)
	}
}
