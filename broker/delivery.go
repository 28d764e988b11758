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

	"terraform.local/tfsystem/schemas"
)

// Delivery is a job in a worker's hands, until Finish. Only Record and OpenAttachment may be called concurrently.
type Delivery struct {
	Job schemas.Job
	// Queued is when the broker stored the job.
	Queued time.Time

	queue    *Queue
	message  jetstream.Msg
	sequence uint64
	deadline time.Time
	batch    *liveBatch
	// ctx is part of owned.
	ctx, owned context.Context
	leave      func()

	// tenure is nil on an embedded queue. backlog says that another worker may have had the job.
	tenure           *tenure
	backlog, started bool

	spec     *shelved[openedSpec]
	access   *shelved[schemas.Access]
	resource *shelved[schemas.Resource]
	// opened is set once Spec has succeeded.
	opened *openedSpec
	output recorder
	steps  stepper

	// claim is the one that stands, once that is known. It is this delivery's if it has the nonce.
	claim   *schemas.Claim
	claimer string
	nonce   string
}

// openedSpec is a spec, and what its claims say of it.
type openedSpec struct {
	spec      schemas.Spec
	writeOnly bool
	// sensitive is the job's and the spec's together.
	sensitive *bool
	title     *schemas.Sealed
	claim     func() (schemas.Claim, error)
}

func (q *Queue) newDelivery(message jetstream.Msg, metadata *jetstream.MsgMetadata, batches *batches) (_ *Delivery, refusal error) {
	job, refusal := parseJob(message.Subject(), metadata.Sequence.Stream, message.Data())
	d := &Delivery{
		Job: job, Queued: metadata.Timestamp, queue: q, message: message, sequence: metadata.Sequence.Stream,
		deadline: cmp.Or(job.Deadline, metadata.Timestamp.Add(maxWait)), owned: q.link.alive,
	}
	if refusal == nil {
		if err := q.checkSignature(&job, message.Data(), message.Headers().Get(signatureHeader)); err != nil {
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

// enter ties the job to the worker's ownership of its partition.
func (d *Delivery) enter(t *tenure, backlog bool) {
	ctx, cancel := context.WithCancelCause(t.ctx)
	wanted := d.ctx
	canceled := func() { cancel(context.Cause(wanted)) }
	unwatch, leaveBatch := context.AfterFunc(wanted, canceled), d.leave
	if wanted.Err() != nil {
		canceled()
	}
	d.tenure, d.backlog, d.ctx, d.owned = t, backlog, ctx, t.ctx
	d.leave = func() {
		unwatch()
		cancel(nil)
		leaveBatch()
	}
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
	opened := &openedSpec{spec: spec, writeOnly: schemas.HoldsWriteOnly(spec), sensitive: sensitive}
	secrecy := schemas.SecrecyOf(sensitive)
	opened.claim = sync.OnceValues(func() (schemas.Claim, error) { return q.describe(spec, secrecy) })
	if command, is := spec.(schemas.Discreet); is && secrecy == schemas.KeepSealed && command.Title() != "" {
		opened.title = q.pool.sealCommand([]byte(command.Title()))
	}
	return opened
}

// Secrecy is what the log keeps of the job's commands and output. It is settled once Spec has succeeded.
func (d *Delivery) Secrecy() schemas.Secrecy { return schemas.SecrecyOf(d.Job.Sensitive) }

func (d *Delivery) newEvent(eventType schemas.EventType) schemas.Event {
	event := newEvent(&d.Job, eventType, d.queue.worker)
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

func openBox[T any](q *Queue, item *shelved[T], box *schemas.Sealed, part string) (*T, error) {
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

	d.steps.stop()
	d.output.close()
	var err error
	if d.tenure != nil {
		// What a worker concluded during a pause, such as a timeout, must not become the outcome of its successor's work.
		err = q.share.holdings.awaitCurrent(d.owned, nil)
	}
	if err == nil && !errors.Is(ending.Err, errEnded) {
		err = d.recordOutcome(ending)
	}
	if d.tenure != nil {
		d.message = q.share.holdings.release(d.tenure, d.sequence, d.started)
	}
	if err == nil {
		_ = d.message.Ack() // If this is lost the job comes again, and is found to have ended.
	} else if d.owned.Err() == nil {
		q.link.fail(fmt.Errorf("%s: the outcome of job %s cannot be recorded: %w", d.Job.Target.Host, d.Job.ID, err))
	}
	return err == nil
}
