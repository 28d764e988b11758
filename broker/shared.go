package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"terraform.local/tfsystem/broker/internal/lease"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

// The environment variables that stand in for a Remote's URL and Keys.
const (
	URLVariable  = "TFSYSTEM_NATS_URL"
	KeysVariable = "TFSYSTEM_KEYS"
)

// Remote says how to reach a shared queue.
type Remote natsconn.Dialer

// String is the URL without any password.
func (r Remote) String() string { return natsconn.Dialer(r).String() }

// Connect returns a client of a shared queue. The caller must Close it.
func (r Remote) Connect(ctx context.Context) (client *Client, err error) {
	var pinned []string
	if r.Keys != "" {
		if pinned, err = r.Keys.PoolPublicKeys(); err != nil {
			return nil, err
		}
	}
	err = natsconn.Dialer(r).Open(ctx, keys.Provider, func(ctx context.Context, conn *natsconn.Conn) (err error) {
		if conn.Events, err = conn.Stream(ctx, wire.EventsStream); err == nil {
			client, err = newClient(ctx, conn, &sharedPools{conn: conn, pinned: pinned})
		}
		return err
	})
	return client, err
}

// Membership is a worker's place in a shared queue.
type Membership struct {
	// Pool is "default" if empty.
	Pool string
	// Drain is how long the jobs under way get to end, once the worker is told to stop.
	Drain time.Duration
	// Release is the worker's version, for whoever lists workers.
	Release string
	// RequireSubmitter refuses the jobs that no known key has signed, which only a NATS cluster of one's own lets in.
	RequireSubmitter bool
	// Waiting, if set, is told why each try to join has failed.
	Waiting func(cause error)
}

// Join connects a worker to a shared queue, and waits for it while its brokers are away. The caller must Close the result.
func (r Remote) Join(ctx context.Context, as Membership) (queue *Queue, err error) {
	pool := cmp.Or(as.Pool, wire.DefaultPool)
	if err := schemas.CheckPool(pool); err != nil {
		return nil, fmt.Errorf("the pool's name %w", err)
	}
	seeds, err := r.Keys.PoolSeeds()
	if err != nil {
		return nil, err
	}
	ring, err := parseKeyring(seeds)
	if err != nil {
		return nil, err
	}
	witnesses, err := r.Keys.Witnesses()
	if err != nil {
		return nil, err
	}
	err = natsconn.Dialer(r).Await(ctx, keys.Worker, as.Waiting, func(ctx context.Context, conn *natsconn.Conn) (err error) {
		if conn.Jobs, err = conn.Stream(ctx, wire.JobsStream); err != nil {
			return err
		}
		if conn.Events, err = conn.Stream(ctx, wire.EventsStream); err != nil {
			return err
		}
		if conn.Pools, err = conn.Stream(ctx, wire.PoolsStream); err != nil {
			return err
		}
		queue = newQueue(conn, ring)
		queue.submitters = newSubmitters(conn, witnesses, as.RequireSubmitter)
		queue.worker += "/" + wire.NewID()[:6] // Containers may share a name and a process id.
		self := schemas.Worker{ID: queue.worker, Pool: pool, Release: as.Release, Started: time.Now().UTC(), Keys: ring.public}
		queue.rebalancer = lease.NewRebalancer(conn, self, as.Drain)
		queue.consume = queue.serveShared
		go queue.followPoolKeys(conn.Alive, r.Keys, seeds)
		return nil
	})
	return queue, err
}

func (q *Queue) serveShared(ctx context.Context, take func(*Delivery)) error {
	batches := newBatches(q.conn.Alive)
	for subject, handle := range map[string]func(wire.BatchSignal){wire.CancelSubject: batches.cancel, wire.WantedSubject: batches.want} {
		signals, err := q.conn.OnBatchSignal(subject, handle)
		if err != nil {
			return err
		}
		defer natsconn.Unsubscribe(signals)
	}
	return q.rebalancer.Serve(ctx, func(job *lease.Job) {
		delivery, refusal := q.newDelivery(job.Message, job.Metadata, batches)
		delivery.bindToLease(job)
		var unknown error
		delivery.submitter, unknown = q.submitters.identify(job.Context(), q.keys.Load(), &delivery.Job, job.Message)
		if refusal = cmp.Or(refusal, unknown); refusal != nil {
			go delivery.Finish(Ending{Err: refusal})
		} else {
			take(delivery)
		}
	})
}

// bindToLease ties the job to the worker's ownership of its partition.
func (d *Delivery) bindToLease(job *lease.Job) {
	ctx, cancel := context.WithCancelCause(job.Context())
	wanted := d.ctx
	canceled := func() { cancel(context.Cause(wanted)) }
	unwatch, leaveBatch := context.AfterFunc(wanted, canceled), d.leave
	if wanted.Err() != nil {
		canceled()
	}
	d.owner, d.backlog, d.ctx, d.owned = leaseOwner{job}, job.Backlog, ctx, job.Context()
	d.leave = func() {
		unwatch()
		cancel(nil)
		leaveBatch()
	}
}

// claimTimeout bounds a claim on a shared queue, since the job holds its locks meanwhile.
const claimTimeout = 5 * time.Second

// leaseOwner is the ownership of a job of a shared queue.
type leaseOwner struct{ *lease.Job }

func (o leaseOwner) awaitStart(d *Delivery) error {
	if o.AwaitStart(d.ctx) == nil {
		d.awaitSubmitter()
	}
	return context.Cause(d.owned)
}

func (o leaseOwner) claim(d *Delivery, intent Intent) error {
	ctx, cancel := context.WithTimeout(d.owned, claimTimeout)
	defer cancel()
	err := o.AwaitCurrent(ctx)
	if err == nil {
		err = d.ensureClaim(ctx, intent, func(claim *schemas.Claim) (err error) {
			claim.Machine, claim.Journal = intent.Machine, intent.Journal
			claim.Finding, err = d.describeFinding(ctx, intent)
			return err
		})
	}
	if err == nil {
		err = d.checkUnfinished(ctx)
	}
	if err != nil && !errors.Is(err, errEnded) && !errors.Is(err, errRanBefore) && ctx.Err() != nil && d.owned.Err() == nil {
		return ErrClaimTimeout
	}
	return err
}

// describeFinding lets a successor, which may find the change made, still report it and what it replaced.
func (d *Delivery) describeFinding(ctx context.Context, intent Intent) (finding *schemas.Finding, err error) {
	if !intent.Due {
		return nil, nil
	}
	finding = &schemas.Finding{Drift: wire.ClipDrift(intent.Drift)}
	var reply schemas.Reply
	if finding.Before, reply.Before, err = d.encodeState(intent.Before, nil); err == nil {
		finding.Reply, err = d.sealReply(ctx, reply)
	}
	return finding, err
}

const (
	// A submitter's answer that it still waits is relied on for wantedFor.
	wantedFor = time.Second
	// It is asked every askInterval, and has gone after maxAsks: time enough to find another node.
	askInterval = 250 * time.Millisecond
	maxAsks     = 60
)

// hasClient reports whether a process waits for the job, as none does for one that was published by hand.
func (d *Delivery) hasClient() bool { return d.Job.Session != "" && d.Job.Batch != "" }

// awaitSubmitter cancels the job's batch unless whoever submitted it says that it still waits.
func (d *Delivery) awaitSubmitter() {
	if !d.hasClient() {
		return
	}
	b, q := d.batch, d.queue
	select {
	case b.asker <- struct{}{}:
		defer func() { <-b.asker }()
	case <-d.ctx.Done():
		return
	}
	for asks := 0; !b.isWanted() && d.owner.AwaitCurrent(d.ctx) == nil; asks++ {
		if d.checkRevocation() != nil {
			return // Start says so.
		}
		if asks == maxAsks {
			b.cancel(schemas.Failf(schemas.CodeCanceled, "not started, since the Terraform that submitted it has gone"))
			<-d.ctx.Done()
			return
		}
		q.conn.Announce(wire.SessionsPrefix+wire.Token(d.Job.Session), wire.BatchSignal{Batch: d.Job.Batch})
		select {
		case <-b.answered:
		case <-d.ctx.Done():
		case <-time.After(askInterval):
		}
	}
}
