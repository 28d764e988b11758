package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// A run of eventsPerRun is archived. One of reusedEvents leaves its store to the next.
const eventsPerRun, reusedEvents = 10_000, 1900

// fillHistory records jobs that end at once. It leaves them archived, and a store that is as full as one that is reused can be.
func fillHistory(ctx context.Context, dataDir string, events int) error {
	log.Printf("recording %d events", events)
	for left := events; left > 0; left -= eventsPerRun {
		if err := recordJobs(ctx, dataDir, eventsPerRun); err != nil {
			return err
		}
	}
	recorded, err := history.Open(dataDir)
	if err != nil {
		return err
	}
	defer recorded.Close()
	// A read archives what the runs have left.
	if err := recorded.Read(ctx, history.Filter{Host: "past0"}, func(*schemas.Event) error { return nil }); err != nil {
		return err
	}
	return recordJobs(ctx, dataDir, reusedEvents)
}

func recordJobs(ctx context.Context, dataDir string, count int) error {
	embedded, err := embedded.Open(ctx, dataDir)
	if err != nil {
		return err
	}
	request := broker.Request{Action: schemas.Observe, Spec: kinds.Ping{}}
	for i := range count {
		request.Recipients = append(request.Recipients, broker.Recipient{Target: schemas.Target{Host: fmt.Sprint("past", i)}})
	}
	serving, stop := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		// A failing queue shows in Do.
		_ = embedded.Queue().Serve(serving, func(d *broker.Delivery) { running.Go(func() { d.Finish(broker.Ending{}) }) })
	})
	err = embedded.Client().Do(ctx, []broker.Request{request}, func(broker.Result) {})
	stop()
	running.Wait()
	return errors.Join(err, embedded.Close())
}
