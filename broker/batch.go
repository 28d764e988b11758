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

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

const (
	// window bounds a batch's unfinished jobs, and so the memory that they take and the time to cancel them.
	window = 2048

	// watchdogInterval is how long a batch on a shared queue gets no outcome before it checks the broker and the workers.
	watchdogInterval = 5 * time.Second
)

// batch is one call of Do.
type batch struct {
	client   *Client
	name     string
	each     func(Result)
	builder  *jobBuilder
	outcomes chan jetstream.Msg
	canceled atomic.Bool
	fleet    *fleetID

	// unsent starts with the request whose recipient number next goes next.
	unsent     []Request
	next       int
	sent       atomic.Int64
	unfinished map[string]unfinishedJob
	total      int
	// overtaken is the highest number of a job that has ended or stalled, and advanced when one last did.
	overtaken int
	advanced  time.Time
}

type unfinishedJob struct {
	target *schemas.Target
	number int
}

func newBatch(client *Client, requests []Request, each func(Result)) *batch {
	b := &batch{client: client, name: wire.NewID(), each: each, builder: newJobBuilder(client, requests), unfinished: map[string]unfinishedJob{}}
	for _, request := range requests {
		if len(request.Recipients) > 0 {
			b.unsent = append(b.unsent, request)
			b.total += len(request.Recipients)
		}
	}
	b.outcomes = make(chan jetstream.Msg, min(b.total, window))
	b.fleet = fleetOf(b.unsent, b.total)
	return b
}

// run returns only when what the history says of the batch's changes is on disk.
func (b *batch) run(ctx context.Context) error {
	onlyReads := !slices.ContainsFunc(b.unsent, func(request Request) bool { return request.Action != schemas.Observe })
	err := b.exchange(ctx)
	if onlyReads {
		return err
	}
	return cmp.Or(err, b.client.conn.Sync())
}

func (b *batch) exchange(ctx context.Context) error {
	emptySince, quiet := map[string]time.Time{}, time.NewTicker(watchdogInterval)
	defer quiet.Stop()
	for len(b.unsent) > 0 || len(b.unfinished) > 0 {
		var err error
		var recheck <-chan time.Time
		allowed := 0
		if len(b.unsent) > 0 && len(b.unfinished) < window && len(b.outcomes) == 0 {
			if allowed = b.allowance(); allowed <= 0 {
				recheck = time.After(paceInterval)
			}
		}
		switch {
		case ctx.Err() != nil:
			return b.cancelAndWait()
		case allowed > 0:
			err = b.publish(ctx, min(allowed, natsconn.Burst))
		default:
			select {
			case <-recheck:
			case outcome := <-b.outcomes:
				err = b.report(outcome)
				quiet.Reset(watchdogInterval)
			case <-quiet.C:
				if failure := b.client.pools.check(ctx, b.awaitedPools(), emptySince); ctx.Err() == nil {
					err = failure
				}
			case <-ctx.Done():
			case <-b.client.conn.Alive.Done():
				err = natsconn.ErrClosed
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
	for _, job := range b.unfinished {
		awaited[wire.PoolOf(*job.target)] = true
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

func (b *batch) publish(ctx context.Context, most int) error {
	conn := b.client.conn
	sent := map[string]natsconn.Pending{}
	for len(b.unsent) > 0 && len(sent) < most {
		request, recipient := b.take()
		key, failure := b.client.pools.keyOf(ctx, wire.PoolOf(recipient.Target))
		if failure != nil {
			b.refuse(recipient.Target, failure)
			continue
		}
		job, err := b.builder.job(request, recipient, key)
		if err != nil {
			return fmt.Errorf("%s: preparing the job: %w", recipient.Target.Host, err)
		}
		number := b.sent.Add(1)
		job.Batch, job.BatchSize, job.ID = b.name, b.total, b.name+"-"+strconv.FormatInt(number, 10)
		data, err := json.Marshal(job)
		if err != nil {
			return err
		}
		message := conn.UniqueMessage(wire.JobSubject(job.Target), job.ID, data)
		if err := b.client.sign(message.Header, data, key); err != nil {
			return err
		}
		b.unfinished[job.ID], sent[job.ID] = unfinishedJob{&recipient.Target, int(number)}, conn.Post(message)
	}
	for id, pending := range sent {
		switch err := conn.Confirm(ctx, pending); {
		case natsconn.IsFull(err):
			b.refuse(*b.unfinished[id].target, schemas.Failf(schemas.CodeQueue, "the queue is full; add workers, or raise the broker's --max-jobs"))
			delete(b.unfinished, id)
		case err != nil && ctx.Err() == nil:
			return fmt.Errorf("%s: queueing the job: %w", b.unfinished[id].target.Host, err)
		}
	}
	return nil
}

// refuse reports a job that was never queued.
func (b *batch) refuse(target schemas.Target, failure *schemas.Failure) {
	b.each(Result{Target: target, Status: schemas.Failed, Failure: failure})
}

func (b *batch) report(outcome jetstream.Msg) error {
	id := wire.LastToken(outcome.Subject())
	job, ok := b.unfinished[id]
	if !ok {
		return nil
	}
	delete(b.unfinished, id)
	b.overtaken, b.advanced = max(b.overtaken, job.number), time.Now()
	result, err := b.client.result(*job.target, outcome.Data())
	if err == nil {
		result.Job = id
		b.each(result)
	}
	return err
}

// cancelAndWait cancels the batch and waits for the outcomes of the jobs that it has published.
func (b *batch) cancelAndWait() error {
	b.cancel()
	for len(b.unsent) > 0 {
		_, recipient := b.take()
		b.refuse(recipient.Target, notStarted())
	}
	repeat := time.NewTicker(wire.CancelInterval)
	defer repeat.Stop()
	for silence := time.Duration(0); len(b.unfinished) > 0; {
		select {
		case outcome := <-b.outcomes:
			if err := b.report(outcome); err != nil {
				return err
			}
			silence = 0
		case <-repeat.C:
			if silence += wire.CancelInterval; silence > wire.CancelTimeout {
				return fmt.Errorf("canceled, but no worker reported how %d of the jobs ended; check those hosts", len(b.unfinished))
			}
			b.cancel()
		case <-b.client.conn.Alive.Done():
			return natsconn.ErrClosed
		}
	}
	return nil
}

func (b *batch) cancel() {
	b.canceled.Store(true)
	b.client.conn.Announce(wire.CancelSubject, wire.BatchSignal{Batch: b.name})
}
