// Package lease divides the partitions of a pool among its workers, and brings each worker the jobs of those that it owns.
package lease

import (
	"context"
	"encoding/json"
	"errors"
	"math/bits"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
)

const (
	// deadAfter is the number of rounds of silence after which a worker's partitions are taken.
	deadAfter = 12
	// leaseTime is how long a worker acts on its last reading of the owners.
	leaseTime = deadAfter * wire.HeartbeatInterval / 2
)

// Rebalancer is a worker's part in dividing a pool. Nothing leads: each worker takes
// its share in one table, which is only ever replaced by compare-and-swap.
type Rebalancer struct {
	conn     *natsconn.Conn
	self     schemas.Worker
	drain    time.Duration
	table    natsconn.Register
	members  members
	owned    ownedPartitions
	consumer *jobConsumer
	draining atomic.Bool
	// keys takes the place of those of self.
	keys atomic.Pointer[[]string]
}

// OfferKeys replaces the public keys that the worker says it can open.
func (r *Rebalancer) OfferKeys(public []string) { r.keys.Store(&public) }

func (r *Rebalancer) Status() schemas.Worker {
	status, sum := r.self, r.owned.usage()
	status.Keys, status.Draining, status.InTouch = *r.keys.Load(), r.draining.Load(), sum.current
	status.Partitions, status.Running, status.Waiting = bits.OnesCount64(sum.owned), sum.running, sum.held-sum.running
	return status
}

// Serve takes part until ctx has ended and all is handed over, or the connection fails.
// It calls take once for each job of a partition, for as long as it owns that without a break.
func (r *Rebalancer) Serve(ctx context.Context, take func(*Job)) error {
	r.consumer = &jobConsumer{rebalancer: r, take: take}
	working, stop := context.WithCancel(r.conn.Alive)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer r.owned.applyTable(working, owners{}, r.self.ID, time.Time{})
	defer stop()

	heartbeats, err := r.conn.NATS.Subscribe(wire.WorkersPrefix+wire.Token(r.self.Pool), r.onHeartbeat)
	if err != nil {
		return err
	}
	defer natsconn.Unsubscribe(heartbeats)
	pings, err := r.conn.NATS.QueueSubscribe(wire.PingPrefix+wire.Token(r.self.Pool), "workers", r.answerPing)
	if err != nil {
		return err
	}
	defer natsconn.Unsubscribe(pings)
	helpers.Go(func() { r.sendHeartbeats(working) })
	helpers.Go(func() { r.consumer.run(working) })

	var deadline time.Time
	// The first round comes after everyone's next heartbeat, so as not to take what would have to be given back.
	for pause := wire.HeartbeatInterval + wire.HeartbeatInterval/5; wait.Sleep(working, pause); pause = wire.HeartbeatInterval {
		if ctx.Err() != nil && !r.draining.Swap(true) {
			deadline = time.Now().Add(r.drain)
		}
		overdue := r.draining.Load() && !time.Now().Before(deadline)
		if err := r.rebalance(working, overdue); err != nil {
			r.conn.Log.Debug("rebalancing partitions failed", "cause", err)
		}
		if overdue || r.draining.Load() && r.owned.usage().owned == 0 {
			return nil
		}
	}
	return context.Cause(working)
}

func (r *Rebalancer) sendHeartbeats(ctx context.Context) {
	for alive := true; alive; alive = wait.Sleep(ctx, wire.HeartbeatInterval) {
		r.conn.Announce(wire.WorkersPrefix+wire.Token(r.self.Pool), wire.Heartbeat{Worker: r.Status(), JobVersion: wire.JobVersion})
	}
}

func (r *Rebalancer) onHeartbeat(message *nats.Msg) {
	var other wire.Heartbeat
	if json.Unmarshal(message.Data, &other) == nil && other.ID != "" && other.ID != r.self.ID {
		r.members.noteHeartbeat(other)
	}
}

func (r *Rebalancer) answerPing(message *nats.Msg) {
	// The asker chooses the subject, and must not borrow a worker's right to write events.
	if strings.HasPrefix(message.Reply, wire.ClientInbox+".") || strings.HasPrefix(message.Reply, wire.ImportedInbox+".") {
		r.conn.Announce(message.Reply, wire.PingAnswer{Keys: r.members.commonKeys(*r.keys.Load()), JobVersion: r.members.commonJobVersion()})
	}
}

// rebalance is one round. An overdue worker gives up even the partitions that are busy.
func (r *Rebalancer) rebalance(ctx context.Context, overdue bool) error {
	began := time.Now()
	asking, cancel := context.WithTimeout(ctx, natsconn.FirstTimeout+natsconn.RetryDelay)
	defer cancel()
	stored, revision, err := r.table.Read(asking)
	if err != nil {
		return err
	}
	var table owners
	_ = json.Unmarshal(stored, &table) // One that cannot be read is divided afresh.
	r.applyTable(table, began)
	r.members.endRound(table, r.self.ID)

	next, excess := table, wire.Partitions
	if !r.draining.Load() {
		next, excess = r.members.claim(table, r.self.ID)
	}
	for _, p := range r.owned.shed(excess, r.draining.Load()) {
		next[p] = ""
	}
	for p := range next {
		if overdue && next[p] == r.self.ID {
			next[p] = ""
		}
	}
	if next == table {
		return nil
	}
	encoded, err := json.Marshal(next)
	if err == nil {
		err = r.table.Write(asking, encoded, revision)
	}
	if err == nil {
		r.applyTable(next, began)
	}
	if errors.Is(err, natsconn.ErrConflict) && overdue {
		return r.rebalance(ctx, overdue)
	}
	return err
}

func (r *Rebalancer) applyTable(table owners, at time.Time) {
	if gained, lost := r.owned.applyTable(r.conn.Alive, table, r.self.ID, at); gained+lost > 0 {
		r.conn.Log.Info("partitions changed", "gained", gained, "lost", lost, "owned", bits.OnesCount64(r.owned.usage().owned))
		r.consumer.renew()
	}
}

// NewRebalancer takes no part until it is served. drain is how long the jobs under way get to end after that.
func NewRebalancer(conn *natsconn.Conn, self schemas.Worker, drain time.Duration) *Rebalancer {
	r := &Rebalancer{
		conn: conn, self: self, drain: drain, table: natsconn.Register{Conn: conn, Subject: wire.PoolsPrefix + wire.Token(self.Pool) + ".owners"},
		members: members{others: map[string]*peer{}}, owned: ownedPartitions{changed: make(chan struct{})},
	}
	r.OfferKeys(self.Keys)
	return r
}
