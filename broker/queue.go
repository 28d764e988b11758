package broker

import (
	"context"
	"crypto/hmac"
	"errors"
	"fmt"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"terraform.local/tfsystem/broker/internal/lease"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/seal"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

// WorkerCapacity is how many jobs one worker runs at once, as a rule.
const WorkerCapacity = 4096

// Queue is a worker's side of the broker.
type Queue struct {
	conn *natsconn.Conn
	// key seals replies, and opens the jobs that name no key; ring opens the others.
	key  *seal.Key
	ring map[string]*seal.Key
	// pool protects what the history keeps.
	pool   *seal.PoolKey
	worker string
	// consume passes on the jobs, each with the ownership that this sort of queue has.
	consume func(ctx context.Context, take func(*Delivery)) error
	// rebalancer is nil for the embedded worker, which has every host to itself.
	rebalancer *lease.Rebalancer

	specs     boxCache[openedSpec]
	accesses  boxCache[schemas.Access]
	resources boxCache[schemas.Resource]
	storing   singleflight.Group

	waitBudget *rate.Limiter
}

// newQueue takes the pool's keys newest first.
func newQueue(conn *natsconn.Conn, key *seal.Key, pool ...*seal.PoolKey) *Queue {
	q := &Queue{
		conn: conn, key: key, ring: map[string]*seal.Key{"": key, key.Public: key}, pool: pool[0],
		worker: wire.ProcessName(), waitBudget: rate.NewLimiter(waitsPerSecond, 10*waitsPerSecond),
	}
	for _, key := range pool {
		q.ring[key.Public] = key.Key
	}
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
	key := q.ring[box.Recipient]
	if key == nil {
		return nil, fmt.Errorf("it is sealed to the pool key %.60s, which this worker lacks; give it the current keys/worker folder", box.Recipient)
	}
	return q.conn.Transit.Unseal(q.conn.Alive, key, box)
}

// HostKeyRegister returns where the pool keeps the accepted keys of a host. The queue must be shared.
func (q *Queue) HostKeyRegister(host string) natsconn.Register {
	return natsconn.Register{Conn: q.conn, Subject: wire.PoolsPrefix + wire.Token(q.Status().Pool) + ".hostkeys." + wire.Token(host)}
}

// signatureHeader ties the boxes of a job to the rest of it. Without it, whoever can
// read and submit jobs could have another's password sent to a host of their own.
const signatureHeader = "Tfsystem-Signature"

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
		key := q.ring[box.Recipient]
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
