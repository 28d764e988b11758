package progress

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/cmd/internal/queue"
	"terraform.local/tfsystem/schemas"
)

func TestARolloutIsFoundInAPauseThatBeganLongAgo(t *testing.T) {
	from, clients := queue.Embedded(filepath.Join(t.TempDir(), "data")), &queue.Clients{Context: t.Context()}
	client, err := from.Client(clients)
	if err != nil {
		t.Fatal(err)
	}
	note := &schemas.RolloutNote{ID: "one", Phase: schemas.RolloutGoesOn, Hosts: 6, Through: 2, Pause: schemas.Duration(time.Hour)}
	request := broker.Request{Action: schemas.Converge, Note: note, Recipients: []broker.Recipient{{Target: schemas.Target{Host: schemas.LocalHost}}}}
	expect(t, client.Do(t.Context(), []broker.Request{request}, func(broker.Result) {}), nil)
	clients.Close()

	monitor := NewMonitor(nil, time.Now())
	ctx, stop := context.WithCancel(t.Context())
	var following sync.WaitGroup
	defer following.Wait()
	defer stop()
	following.Go(func() { expect(t, monitor.Run(ctx, from.OpenHistory), nil) })
	runs, complete := monitor.Runs()
	for ; !complete && !t.Failed(); runs, complete = monitor.Runs() {
		time.Sleep(10 * time.Millisecond)
	}
	expect(t, len(runs), 0)

	expect(t, monitor.RecallRollouts(ctx, time.Now().Add(-time.Hour)), nil)
	if runs, _ = monitor.Runs(); len(runs) != 1 || !runs[0].Active || len(runs[0].Rollouts) != 1 || runs[0].Rollouts[0].Through != 2 {
		t.Errorf("got %+v", runs)
	}
}
