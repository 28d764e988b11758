package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/schemas"
)

const (
	// window bounds a batch's unfinished jobs, and so the memory that they take and the time to cancel them.
	window = 2048
	// burst is the number of jobs that are published before their receipts are checked.
	burst = 256

	// A cancellation is not stored, so it is repeated until the jobs have ended.
	cancelInterval = 250 * time.Millisecond
	// cancelPatience is how long a canceled batch waits for its next outcome.
	cancelPatience = 10 * time.Second
	// vigilInterval is how long a batch on a shared queue hears nothing before it looks whether anybody is there.
	vigilInterval = 5 * time.Second
)

// batch is one call of Do.
type batch struct {
	client   *Client
	name     string
	each     func(Result)
	sealer   *sealer
	outcomes chan jetstream.Msg
	canceled atomic.Bool

	// unsent starts with the request whose recipient number next goes next.
	unsent     []Request
	next       int
	sent       int
	unfinished map[string]*schemas.Target
	total      int
}

func newBatch(client *Client, requests []Request, each func(Result)) *batch {
	b := &batch{client: client, name: newID(), each: each, sealer: newSealer(client, requests), unfinished: map[string]*schemas.Target{}}
	for _, request := range requests {
		if len(request.Recipients) > 0 {
			b.unsent = append(b.unsent, request)
			b.total += len(request.Recipients)
		}
	}
	b.outcomes = make(chan jetstream.Msg, min(b.total, window))
	return b
}

// run returns only when what the history says of the batch's changes is on disk.
func (b *batch) run(ctx context.Context) error {
	onlyReads := !slices.ContainsFunc(b.unsent, func(request Request) bool { return request.Action != schemas.Observe })
	err := b.exchange(ctx)
	if onlyReads {
		return err
	}
	return cmp.Or(err, b.client.link.sync())
}

func (b *batch) exchange(ctx context.Context) error {
	place := b.client.convoys.join(b.unsent, b.total)
	defer place.leave()
	watch, quiet := vigil{pools: b.client.pools, since: map[string]time.Time{}}, time.NewTicker(vigilInterval)
	defer quiet.Stop()
	if !b.client.link.shared {
		quiet.Stop()
	}
	for len(b.unsent) > 0 || len(b.unfinished) > 0 {
		var err error
		var recheck <-chan time.Time
		if place.ahead(b.sent) {
			recheck = time.After(convoyRecheck)
		}
		switch {
		case ctx.Err() != nil:
			return b.windDown()
		case len(b.unsent) > 0 && len(b.unfinished) < window && len(b.outcomes) == 0 && recheck == nil:
			err = b.publish(ctx)
		default:
			select {
			case <-recheck:
			case outcome := <-b.outcomes:
				if err = b.report(outcome); b.client.link.shared {
					quiet.Reset(vigilInterval)
				}
			case <-quiet.C:
				if err = watch.check(ctx, b.awaitedPools()); ctx.Err() != nil {
					err = nil
				}
			case <-ctx.Done():
			case <-b.client.link.alive.Done():
				err = errClosed
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *batch) awaitedPools() map[string]bool {
	awaited := map[string]bool{}
	for _, target := range b.unfinished {
		awaited[poolOf(*target)] = true
	}
	return awaited
}

// take returns the next recipient that has no job yet.
func (b *batch) take() (*Request, *Recipient) {
	request := &b.unsent[0]
	recipient := &request.Recipients[b.next]
	if b.next++; b.next == len(request.Recipients) {
		b.unsent, b.next = b.unsent[1:], 0
	}
	return request, recipient
}

func (b *batch) publish(ctx context.Context) error {
	link := b.client.link
	sent := map[string]posting{}
	for len(b.unsent) > 0 && len(b.unfinished) < window && len(sent) < burst {
		request, recipient := b.take()
		key, failure := b.client.pools.keyOf(ctx, poolOf(recipient.Target))
		if failure != nil {
			b.refuse(recipient.Target, failure)
			continue
		}
		job, err := b.sealer.job(request, recipient, key)
		if err != nil {
			return fmt.Errorf("%s: preparing the job: %w", recipient.Target.Host, err)
		}
		b.sent++
		job.Batch, job.BatchSize, job.ID = b.name, b.total, b.name+"-"+strconv.Itoa(b.sent)
		data, err := json.Marshal(job)
		if err != nil {
			return err
		}
		message := link.identified(jobSubject(job.Target), job.ID, data)
		signature, err := b.client.key.sign(data, key)
		if err != nil {
			return err
		}
		message.Header.Set(signatureHeader, signature)
		b.unfinished[job.ID], sent[job.ID] = &recipient.Target, link.post(message)
	}
	for id, posting := range sent {
		switch err := link.confirm(ctx, posting); {
		case isFull(err):
			b.refuse(*b.unfinished[id], schemas.Failf(schemas.CodeQueue, "the queue is full; add workers, or raise the broker's --max-jobs"))
			delete(b.unfinished, id)
		case err != nil && ctx.Err() == nil:
			return fmt.Errorf("%s: queueing the job: %w", b.unfinished[id].Host, err)
		}
	}
	return nil
}

// refuse reports a job that was never queued.
func (b *batch) refuse(target schemas.Target, failure *schemas.Failure) {
	b.each(Result{Target: target, Status: schemas.Failed, Failure: failure})
}

func (b *batch) report(outcome jetstream.Msg) error {
	id := lastToken(outcome.Subject())
	target, ok := b.unfinished[id]
	if !ok {
		return nil
	}
	delete(b.unfinished, id)
	result, err := b.client.result(*target, outcome.Data())
	if result.Job = id; err == nil {
		b.each(result)
	}
	return err
}

// windDown cancels the batch and waits for the outcomes of the jobs that it has published.
func (b *batch) windDown() error {
	b.cancel()
	for len(b.unsent) > 0 {
		_, recipient := b.take()
		b.refuse(recipient.Target, notStarted())
	}
	repeat := time.NewTicker(cancelInterval)
	defer repeat.Stop()
	for silence := time.Duration(0); len(b.unfinished) > 0; {
		select {
		case outcome := <-b.outcomes:
			if err := b.report(outcome); err != nil {
				return err
			}
			silence = 0
		case <-repeat.C:
			if silence += cancelInterval; silence > cancelPatience {
				return fmt.Errorf("canceled, but no worker said how %d of the jobs ended; check those hosts", len(b.unfinished))
			}
			b.cancel()
		case <-b.client.link.alive.Done():
			return errClosed
		}
	}
	return nil
}

func (b *batch) cancel() {
	b.canceled.Store(true)
	b.client.link.announce(cancelSubject, batchSignal{Batch: b.name})
}
