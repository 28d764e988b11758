package broker

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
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
)

// cancellation is the message on cancelSubject.
type cancellation struct {
	Batch string `json:"batch"`
}

// batch is one call of Do.
type batch struct {
	client   *Client
	name     string
	each     func(Result)
	sealer   *sealer
	outcomes chan jetstream.Msg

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

func (b *batch) run(ctx context.Context) error {
	place := b.client.convoys.join(b.unsent, b.total)
	defer place.leave()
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
			err = b.publish()
		default:
			select {
			case outcome := <-b.outcomes:
				err = b.report(outcome)
			case <-recheck:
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

// take returns the next recipient that has no job yet.
func (b *batch) take() (*Request, *Recipient) {
	request := &b.unsent[0]
	recipient := &request.Recipients[b.next]
	if b.next++; b.next == len(request.Recipients) {
		b.unsent, b.next = b.unsent[1:], 0
	}
	return request, recipient
}

func (b *batch) publish() error {
	sent := unconfirmed{link: b.client.link}
	for len(b.unsent) > 0 && len(b.unfinished) < window && len(sent.futures) < burst {
		request, recipient := b.take()
		job, err := b.sealer.job(request, recipient)
		if err != nil {
			return fmt.Errorf("%s: preparing the job: %w", recipient.Target.Host, err)
		}
		b.sent++
		job.Batch, job.ID = b.name, b.name+"-"+strconv.Itoa(b.sent)
		data, err := json.Marshal(job)
		if err == nil {
			err = sent.publish(jobSubject(job.Target), data)
		}
		if err != nil {
			return fmt.Errorf("%s: queueing the job: %w", recipient.Target.Host, err)
		}
		b.unfinished[job.ID] = &recipient.Target
	}
	if err := sent.waitUntil(0); err != nil {
		return fmt.Errorf("queueing jobs: %w", err)
	}
	return nil
}

func (b *batch) report(outcome jetstream.Msg) error {
	id := lastToken(outcome.Subject())
	target, ok := b.unfinished[id]
	if !ok {
		return nil
	}
	delete(b.unfinished, id)
	result, err := b.client.result(*target, outcome.Data())
	if err == nil {
		b.each(result)
	}
	return err
}

// windDown cancels the batch and waits for the outcomes of the jobs that it has published.
func (b *batch) windDown() error {
	b.cancel()
	for len(b.unsent) > 0 {
		_, recipient := b.take()
		b.each(Result{Target: recipient.Target, Status: schemas.Failed, Failure: notStarted()})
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
	if data, err := json.Marshal(cancellation{Batch: b.name}); err == nil && len(b.unfinished) > 0 {
		_ = b.client.link.conn.Publish(cancelSubject, data) // It fails only once the link is gone.
	}
}

func notStarted() *schemas.Failure {
	return schemas.Failf(schemas.CodeCanceled, "canceled before it started")
}
