package broker

import (
	"context"
	"errors"
	"time"

	"terraform.local/tfsystem/schemas"
)

const (
	// maxWait is the deadline of a job that names none, from when it was stored.
	maxWait = 24 * time.Hour
	// A submitter's word that it still waits holds for wantedFor.
	wantedFor = time.Second
	// It is asked every askInterval, and has gone after maxAsks: time enough to find another node.
	askInterval = 250 * time.Millisecond
	maxAsks     = 60
)

var errEnded = schemas.Failf(schemas.CodeInvalid, "the job has ended already")

// Start waits until the job may touch its host, or says why it may not. Call it again after ErrOutOfTouch.
func (d *Delivery) Start() error {
	if d.backlog {
		if err := d.lookBack(); err != nil {
			return err
		}
	}
	if d.tenure != nil {
		if err := d.awaitTurn(); err != nil {
			return err
		}
	}
	if failure, gone := errors.AsType[*schemas.Failure](context.Cause(d.ctx)); gone {
		return failure
	}
	if d.ctx.Err() != nil {
		return notStarted()
	}
	if time.Now().After(d.deadline) {
		return schemas.Failf(schemas.CodeCanceled, "not started, since its deadline passed at %s", d.deadline.UTC().Format(time.RFC3339))
	}
	return nil
}

// lookBack learns what became of the job in other hands.
func (d *Delivery) lookBack() error {
	if err := d.checkUnfinished(d.owned); err != nil || d.claim != nil {
		return err
	}
	event, err := d.queue.link.findEvent(d.owned, &d.Job, schemas.Claimed)
	d.noteClaim(event)
	return err
}

func (d *Delivery) checkUnfinished(ctx context.Context) error {
	outcome, err := d.queue.link.findEvent(ctx, &d.Job, schemas.Finished)
	if outcome != nil {
		return errEnded
	}
	return err
}

// awaitTurn fails only if the job has moved. It leaves a canceled one for Start to find.
func (d *Delivery) awaitTurn() error {
	starting := d.tenure
	if d.started {
		starting = nil
	}
	if d.queue.share.holdings.awaitCurrent(d.ctx, starting) == nil {
		d.started = true
		d.awaitSubmitter()
	}
	return context.Cause(d.owned)
}

// awaitSubmitter cancels the job's batch unless whoever submitted it says that it still waits.
func (d *Delivery) awaitSubmitter() {
	if d.Job.Session == "" || d.Job.Batch == "" {
		return
	}
	b, q := d.batch, d.queue
	select {
	case b.asker <- struct{}{}:
		defer func() { <-b.asker }()
	case <-d.ctx.Done():
		return
	}
	for asks := 0; !b.isWanted() && q.share.holdings.awaitCurrent(d.ctx, nil) == nil; asks++ {
		if asks == maxAsks {
			b.cancel(schemas.Failf(schemas.CodeCanceled, "not started, since the Terraform that submitted it has gone"))
			<-d.ctx.Done()
			return
		}
		q.link.announce(sessionsPrefix+token(d.Job.Session), batchSignal{Batch: d.Job.Batch})
		select {
		case <-b.answered:
		case <-d.ctx.Done():
		case <-time.After(askInterval):
		}
	}
}

func notStarted() *schemas.Failure {
	return schemas.Failf(schemas.CodeCanceled, "canceled before it started")
}
