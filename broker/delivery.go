package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/seal"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

// Delivery is a job in a worker's hands, until Finish. Only Record, Await and OpenAttachment may be called concurrently.
type Delivery struct {
	Job schemas.Job
	// Queued is when the broker stored the job.
	Queued time.Time

	queue    *Queue
	owner    ownership
	deadline time.Time
	batch    *liveBatch
	// ctx is part of owned.
	ctx, owned context.Context
	leave      func()

	// submitter is verified, or else empty.
	submitter schemas.Submitter
	// backlog says that another worker may have had the job.
	backlog bool

	spec     *cachedBox[openedSpec]
	access   *cachedBox[schemas.Access]
	resource *cachedBox[schemas.Resource]
	// opened is set once Spec has succeeded.
	opened *openedSpec
	output recorder
	waits  waitReporter

	// claim is the one that stands, once that is known. It is this delivery's if it has the nonce.
	claim   *schemas.Claim
	claimer string
	// claimant is the submitter that the claim names.
	claimant schemas.Submitter
	nonce    string
}

// An ownership is a worker's right to one job, which on a shared queue another worker can take over.
type ownership interface {
	// AwaitCurrent waits until no other worker can have taken the job over, or ctx ends.
	AwaitCurrent(ctx context.Context) error
	// awaitStart waits until the job may begin. It fails only if the job has moved, and leaves a canceled one for Start to find.
	awaitStart(*Delivery) error
	// claim returns nil once the job has a claim, and is known to have no outcome.
	claim(*Delivery, Intent) error
	// Release returns the message to acknowledge.
	Release() jetstream.Msg
}

// openedSpec is a spec, and what its claims say of it.
type openedSpec struct {
	spec      schemas.Spec
	writeOnly bool
	// sensitive is the job's and the spec's together.
	sensitive *bool
	// pool is the key of all the job's digests, even if a rotation comes between them.
	pool  *seal.PoolKey
	title *schemas.Sealed
	claim func() (schemas.Claim, error)
}

func (q *Queue) newDelivery(message jetstream.Msg, metadata *jetstream.MsgMetadata, batches *batches) (_ *Delivery, refusal error) {
	job, refusal := wire.ParseJob(message.Subject(), metadata.Sequence.Stream, message.Data())
	d := &Delivery{
		Job: job, Queued: metadata.Timestamp, queue: q, owner: soleOwner{message},
		deadline: cmp.Or(job.Deadline, metadata.Timestamp.Add(wire.MaxWait)), owned: q.conn.Alive,
	}
	if refusal == nil {
		if err := q.checkSignature(&job, message.Data(), message.Headers().Get(wire.SignatureHeader)); err != nil {
			refusal = schemas.Failf(schemas.CodeInvalid, "the job is refused: %v", err)
		}
	}
	d.batch, d.ctx, d.leave = batches.admit(&d.Job)
	d.output.publish = d.publishOutput

	specID := boxID{data: string(job.Spec)}
	if job.SealedSpec != nil {
		specID = identify(job.SealedSpec)
	}
	specID.kind, specID.secrecy = job.Kind, schemas.SecrecyOf(job.Sensitive)
	if len(job.Amendment) > 0 {
		specID.amendment = fmt.Sprintf("%q", job.Amendment)
	}
	d.spec, d.access = q.specs.hold(specID), q.accesses.hold(identify(job.SealedAccess))
	d.resource = q.resources.hold(identify(job.SealedResource))
	return d, refusal
}

func identify(box *schemas.Sealed) boxID {
	if box == nil {
		return boxID{}
	}
	return boxID{sender: "key " + box.Sender, object: box.Object, data: string(box.Data)}
}

// Context ends when the submitter cancels the job, when an embedded worker stops serving, and with Owned.
func (d *Delivery) Context() context.Context { return d.ctx }

// Owned ends when this worker can no longer record the job's outcome: with ErrMoved, or because the queue failed.
func (d *Delivery) Owned() context.Context { return d.owned }

// Spec unseals and decodes the job's spec. Other jobs may share the result, so it must not be changed.
func (d *Delivery) Spec(decode func([]byte) (schemas.Spec, error)) (schemas.Spec, error) {
	q, sensitive := d.queue, d.Job.Sensitive
	opened, err := d.spec.get(func() (_ *openedSpec, err error) {
		encoded := []byte(d.Job.Spec)
		if d.Job.SealedSpec != nil {
			if encoded, err = q.unseal(d.Job.SealedSpec); err != nil {
				return nil, unreadable("spec", err)
			}
		}
		if encoded, err = amend(encoded, d.Job.Amendment); err != nil {
			return nil, unreadable("spec", err)
		}
		spec, err := decode(encoded)
		if err != nil {
			return nil, err
		}
		return q.newOpenedSpec(spec, schemas.SensitivityOf(sensitive, spec)), nil
	})
	if err != nil {
		return nil, err
	}
	d.opened, d.Job.Sensitive = opened, opened.sensitive
	return opened.spec, nil
}

func (q *Queue) newOpenedSpec(spec schemas.Spec, sensitive *bool) *openedSpec {
	opened := &openedSpec{spec: spec, writeOnly: schemas.HoldsWriteOnly(spec), sensitive: sensitive, pool: q.keys.Load().pool}
	secrecy := schemas.SecrecyOf(sensitive)
	opened.claim = sync.OnceValues(func() (schemas.Claim, error) { return q.newClaim(opened.pool, spec, secrecy) })
	if command, is := spec.(schemas.Discreet); is && secrecy == schemas.KeepSealed && command.Title() != "" {
		opened.title = opened.pool.Commands.SealToSelf([]byte(command.Title()))
	}
	return opened
}

// Secrecy is what the history keeps of the job's commands and output. It is settled once Spec has succeeded.
func (d *Delivery) Secrecy() schemas.Secrecy { return schemas.SecrecyOf(d.Job.Sensitive) }

func (d *Delivery) newEvent(eventType schemas.EventType) schemas.Event {
	event := wire.NewEvent(&d.Job, eventType, d.queue.worker)
	event.Submitter = d.submitter
	if d.opened != nil {
		event.SealedTitle = d.opened.title
	}
	return event
}

// Access unseals the job's credentials, which are empty if it has none. Other jobs may share the result.
func (d *Delivery) Access() (*schemas.Access, error) {
	if d.Job.SealedAccess == nil {
		return &schemas.Access{}, nil
	}
	return openBox(d.queue, d.access, d.Job.SealedAccess, "credentials")
}

// Resource unseals the resource for which the job runs, or is nil. Other jobs may share the result.
func (d *Delivery) Resource() (*schemas.Resource, error) {
	if d.Job.SealedResource == nil {
		return nil, nil
	}
	return openBox(d.queue, d.resource, d.Job.SealedResource, "resource")
}

func openBox[T any](q *Queue, item *cachedBox[T], box *schemas.Sealed, part string) (*T, error) {
	return item.get(func() (*T, error) {
		value := new(T)
		encoded, err := q.unseal(box)
		if err == nil {
			err = json.Unmarshal(encoded, value)
		}
		if err != nil {
			return nil, unreadable(part, err)
		}
		return value, nil
	})
}

func unreadable(part string, cause error) error {
	return schemas.Failf(schemas.CodeInvalid, "the worker cannot read the job's %s: %v", part, cause)
}

// Ending is what a job found and did.
type Ending struct {
	Machine schemas.Machine
	// Before and After are states of the job's kind, or nil.
	Before, After any
	Standing      *schemas.Standing
	Drift         []schemas.Drift
	Changed       bool
	Duration      time.Duration
	// Err makes the job a failure.
	Err error
	// Whole says that the ending also covers all that earlier workers did with the job.
	Whole bool
}

// Finish records the job's outcome and takes it off the queue. It reports whether the job now has
// an outcome, which one that has moved does not. A queue that cannot record fails as a whole.
func (d *Delivery) Finish(ending Ending) (ended bool) {
	q := d.queue
	defer d.leave()
	defer q.specs.release(d.spec)
	defer q.accesses.release(d.access)
	defer q.resources.release(d.resource)

	d.waits.stop()
	d.output.close()
	// What a worker concluded during a pause, such as a timeout, must not become the outcome of its successor's work.
	err := d.owner.AwaitCurrent(d.owned)
	if err == nil && !errors.Is(ending.Err, errEnded) {
		err = d.recordOutcome(ending)
	}
	message := d.owner.Release()
	if err == nil {
		_ = message.Ack() // If this is lost the job comes again, and is found to have ended.
	} else if d.owned.Err() == nil {
		q.conn.Fail(fmt.Errorf("%s: the outcome of job %s cannot be recorded: %w", d.Job.Target.Host, d.Job.ID, err))
	}
	return err == nil
}

func amend(spec []byte, amendment schemas.Fields) ([]byte, error) {
	if len(amendment) == 0 {
		return spec, nil
	}
	var fields schemas.Fields
	if json.Unmarshal(spec, &fields) != nil {
		return nil, errors.New("it is not a JSON object") // The decoder's words could quote it.
	}
	return json.Marshal(fields.Amended(amendment))
}

var errEnded = schemas.Failf(schemas.CodeInvalid, "the job has ended already")

// Start waits until the job may touch its host, or says why it may not. Call it again after ErrClaimTimeout.
func (d *Delivery) Start() error {
	if d.backlog {
		if err := d.loadEarlierAttempt(); err != nil {
			return err
		}
	}
	if err := d.owner.awaitStart(d); err != nil {
		return err
	}
	if err := d.checkRevocation(); err != nil {
		return err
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

// loadEarlierAttempt learns what became of the job in other hands.
func (d *Delivery) loadEarlierAttempt() error {
	if err := d.checkUnfinished(d.owned); err != nil || d.claim != nil {
		return err
	}
	event, err := d.queue.conn.FindEvent(d.owned, &d.Job, schemas.Claimed)
	d.setClaim(event)
	return cmp.Or(err, d.checkClaimant())
}

func (d *Delivery) checkUnfinished(ctx context.Context) error {
	outcome, err := d.queue.conn.FindEvent(ctx, &d.Job, schemas.Finished)
	if outcome != nil {
		return errEnded
	}
	return err
}

func notStarted() *schemas.Failure {
	return schemas.Failf(schemas.CodeCanceled, "canceled before it started")
}
