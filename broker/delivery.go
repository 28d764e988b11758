package broker

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/schemas"
)

// Delivery is a job in a worker's hands, until Finish.
type Delivery struct {
	Job schemas.Job

	queue      *Queue
	message    jetstream.Msg
	batch      *liveBatch
	leaveBatch func()
	spec       *shelved[openedSpec]
	access     *shelved[schemas.Access]
	// opened is set once Spec has succeeded.
	opened *openedSpec
	output recorder
}

// openedSpec is a spec, and what its claims say of it.
type openedSpec struct {
	spec      schemas.Spec
	writeOnly bool
	claim     func() (schemas.Claim, error)
}

func (q *Queue) newDelivery(job schemas.Job, message jetstream.Msg, batches *batches) *Delivery {
	d := &Delivery{Job: job, queue: q, message: message}
	d.batch, d.leaveBatch = batches.hold(job.Batch)
	d.output.publish = d.publishOutput

	specID := boxID{data: string(job.Spec)}
	if job.SealedSpec != nil {
		specID = identify(job.SealedSpec)
	}
	specID.kind, specID.sensitive = job.Kind, job.Sensitive
	d.spec, d.access = q.specs.hold(specID), q.accesses.hold(identify(job.SealedAccess))
	return d
}

func identify(box *schemas.Sealed) boxID {
	if box == nil {
		return boxID{}
	}
	return boxID{sender: "key " + box.Sender, object: box.Object, data: string(box.Data)}
}

// Context ends when the submitter cancels the job or the worker stops serving.
func (d *Delivery) Context() context.Context { return d.batch.ctx }

// Spec unseals and decodes the job's spec. Other jobs may share the result, so it must not be changed.
func (d *Delivery) Spec(decode func([]byte) (schemas.Spec, error)) (schemas.Spec, error) {
	q, sensitive := d.queue, d.Job.Sensitive
	opened, err := d.spec.get(func() (_ *openedSpec, err error) {
		encoded := []byte(d.Job.Spec)
		if d.Job.SealedSpec != nil {
			if encoded, err = q.link.transit.unseal(q.link.alive, q.key, d.Job.SealedSpec); err != nil {
				return nil, unreadable("spec", err)
			}
		}
		spec, err := decode(encoded)
		if err != nil {
			return nil, err
		}
		claim := sync.OnceValues(func() (schemas.Claim, error) { return q.describe(spec, sensitive) })
		return &openedSpec{spec: spec, writeOnly: schemas.HoldsWriteOnly(spec), claim: claim}, nil
	})
	if err != nil {
		return nil, err
	}
	d.opened = opened
	return opened.spec, nil
}

// Access unseals the job's credentials, which are empty if it has none. Other jobs may share the result.
func (d *Delivery) Access() (*schemas.Access, error) {
	return d.access.get(func() (*schemas.Access, error) {
		access := &schemas.Access{}
		if d.Job.SealedAccess == nil {
			return access, nil
		}
		encoded, err := d.queue.link.transit.unseal(d.queue.link.alive, d.queue.key, d.Job.SealedAccess)
		if err == nil {
			err = json.Unmarshal(encoded, access)
		}
		if err != nil {
			return nil, unreadable("credentials", err)
		}
		return access, nil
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
	Drift         []string
	Changed       bool
	Duration      time.Duration
	// Err makes the job a failure.
	Err error
}

// Finish records the job's outcome and takes it off the queue. A queue that
// cannot do so fails as a whole, which Serve and the submitter both report.
func (d *Delivery) Finish(ending Ending) {
	q := d.queue
	defer d.leaveBatch()
	defer q.specs.release(d.spec)
	defer q.accesses.release(d.access)

	d.output.close()
	err := d.recordOutcome(ending)
	if err == nil {
		err = d.message.Ack()
	}
	if err != nil {
		q.link.fail(fmt.Errorf("%s: the outcome of job %s cannot be recorded: %w", d.Job.Target.Host, d.Job.ID, err))
	}
}
