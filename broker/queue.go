package broker

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"terraform.local/tfsystem/broker/internal/lease"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

// WorkerCapacity is how many jobs one worker runs at once, as a rule.
const WorkerCapacity = 4096

// Queue is a worker's side of the broker.
type Queue struct {
	conn *natsconn.Conn
	// keys is replaced when the pool gets a new one.
	keys   atomic.Pointer[keyring]
	worker string
	// consume passes on the jobs, each with the ownership that this sort of queue has.
	consume func(ctx context.Context, take func(*Delivery)) error
	// rebalancer is nil for the embedded worker, which has every host to itself.
	rebalancer *lease.Rebalancer
	// submitters is nil there too, since one user has all its keys.
	submitters *submitters

	specs     boxCache[openedSpec]
	accesses  boxCache[schemas.Access]
	resources boxCache[schemas.Resource]
	storing   singleflight.Group

	waitBudget *rate.Limiter
}

func newQueue(conn *natsconn.Conn, ring *keyring) *Queue {
	q := &Queue{conn: conn, worker: wire.ProcessName(), waitBudget: rate.NewLimiter(waitsPerSecond, 10*waitsPerSecond)}
	q.keys.Store(ring)
	return q
}

// Shared reports whether the queue is from Join: it then has other workers, and submitters on other machines.
func (q *Queue) Shared() bool { return q.rebalancer != nil }

// Status describes the worker of a shared queue.
func (q *Queue) Status() schemas.Worker { return q.rebalancer.Status() }

// Close disconnects a queue from Join.
func (q *Queue) Close() { q.conn.Close() }

// Serve calls take with each job, in the order of the queue, until ctx ends or
// the queue fails. take must not block, and must see to it that the job is
// finished, even after Serve has returned.
//
// When ctx ends, an embedded queue cancels its jobs. A shared one starts no
// more, gives those under way its Drain to end, and leaves the rest to other workers.
func (q *Queue) Serve(ctx context.Context, take func(*Delivery)) error {
	err := q.conn.While(ctx, func(ctx context.Context) error { return q.consume(ctx, withoutNotes(take)) })
	if ctx.Err() == nil {
		q.conn.Fail(fmt.Errorf("taking jobs from the queue: %w", err)) // An earlier cause stands.
		return context.Cause(q.conn.Alive)
	}
	return nil
}

// unseal opens a box of a job.
func (q *Queue) unseal(box *schemas.Sealed) ([]byte, error) {
	key, err := q.keys.Load().find(box.Recipient)
	if err != nil {
		return nil, err
	}
	return q.conn.Transit.Unseal(q.conn.Alive, key, box)
}

// checkSignature passes a box that the pool sealed itself, which is a claim's, being replayed.
func (q *Queue) checkSignature(job *schemas.Job, data []byte, signature string) error {
	boxes := []*schemas.Sealed{job.SealedSpec, job.SealedAccess, job.SealedResource}
	if job.Attachment != nil {
		boxes = append(boxes, &job.Attachment.Key)
	}
	var checked *schemas.Sealed
	for _, box := range boxes {
		if box == nil || checked != nil && box.Sender == checked.Sender && box.Recipient == checked.Recipient {
			continue
		}
		key := q.keys.Load().byPublic[box.Recipient]
		if key == nil || box == job.SealedSpec && box.Sender == key.Public {
			continue // One that no key opens is refused when it is needed.
		}
		if want, err := key.Sign(data, box.Sender); err != nil || !hmac.Equal([]byte(want), []byte(signature)) {
			return errors.New("it has sealed parts, but not their sender's signature; use tfsystem submit")
		}
		checked = box
	}
	return nil
}
