package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

const (
	// In each round a worker says that it lives, reads who owns what, and takes or gives partitions.
	round = 500 * time.Millisecond
	// deadAfter is the number of rounds of silence after which a worker's partitions are taken.
	deadAfter = 12
	// lease is how long a worker acts on its last reading of the owners.
	lease = deadAfter * round / 2
)

// Membership is a worker's place in a shared queue.
type Membership struct {
	// Pool is "default" if empty.
	Pool string
	// Drain is how long the jobs under way get to end, once the worker is told to stop.
	Drain time.Duration
	// Release is the worker's version, for whoever lists workers.
	Release string
	// Waiting, if set, hears why each try to join has failed.
	Waiting func(cause error)
}

// share is a worker's part in dividing a pool. Nothing leads: each worker takes
// what is its due in one table, which is only ever replaced by compare-and-swap.
type share struct {
	link     *link
	self     schemas.Worker
	drain    time.Duration
	table    Register
	roster   roster
	holdings holdings
	draining atomic.Bool
}

// Join connects a worker to a shared queue, and waits for it while its brokers are away. The caller must Close the result.
func (r Remote) Join(ctx context.Context, as Membership) (queue *Queue, err error) {
	pool := cmp.Or(as.Pool, defaultPool)
	if err := schemas.CheckPool(pool); err != nil {
		return nil, fmt.Errorf("the pool's name %w", err)
	}
	seeds, err := r.Keys.PoolSeeds()
	if err != nil {
		return nil, err
	}
	ring := make([]*poolKey, len(seeds))
	for i, seed := range seeds {
		if ring[i], err = parsePoolKey([]byte(seed)); err != nil {
			return nil, err
		}
	}
	err = r.await(ctx, keys.Worker, as.Waiting, func(ctx context.Context, l *link) (err error) {
		if l.jobs, err = l.stream(ctx, jobsStream); err != nil {
			return err
		}
		if l.events, err = l.stream(ctx, eventsStream); err != nil {
			return err
		}
		if l.pools, err = l.stream(ctx, poolsStream); err != nil {
			return err
		}
		queue = newQueue(l, ring[0].xkey, ring...)
		queue.worker += "/" + newID()[:6] // Containers may share a name and a process id.
		queue.share = &share{
			link: l, drain: as.Drain, table: Register{l, poolsPrefix + token(pool) + ".owners"},
			self:   schemas.Worker{ID: queue.worker, Pool: pool, Release: as.Release, Started: time.Now().UTC()},
			roster: roster{others: map[string]*colleague{}}, holdings: holdings{changed: make(chan struct{})},
		}
		for _, key := range ring {
			queue.share.self.Keys = append(queue.share.self.Keys, key.public)
		}
		return nil
	})
	return queue, err
}

func (s *share) status() schemas.Worker {
	status, sum := s.self, s.holdings.tally()
	status.Draining, status.InTouch = s.draining.Load(), sum.current
	status.Partitions, status.Running, status.Waiting = bits.OnesCount64(sum.owned), sum.running, sum.held-sum.running
	return status
}

// serve takes part until ctx has ended and all is handed over, or the link fails.
func (s *share) serve(ctx context.Context, intake *intake) error {
	working, stop := context.WithCancel(s.link.alive)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer s.holdings.adopt(working, owners{}, s.self.ID, time.Time{})
	defer stop()

	beats, err := s.link.conn.Subscribe(workersPrefix+token(s.self.Pool), s.hear)
	if err != nil {
		return err
	}
	defer unsubscribe(beats)
	pings, err := s.link.conn.QueueSubscribe(pingPrefix+token(s.self.Pool), "workers", s.answerPing)
	if err != nil {
		return err
	}
	defer unsubscribe(pings)
	helpers.Go(func() { s.beat(working) })
	helpers.Go(func() { intake.run(working) })

	var deadline time.Time
	// The first round comes after everyone's next beat, so as not to take what would have to be given back.
	for pause := round + round/5; sleep(working, pause); pause = round {
		if ctx.Err() != nil && !s.draining.Swap(true) {
			deadline = time.Now().Add(s.drain)
		}
		overdue := s.draining.Load() && !time.Now().Before(deadline)
		if err := s.divide(working, intake, overdue); err != nil {
			s.link.log.Debug("a round failed", "cause", err)
		}
		if overdue || s.draining.Load() && s.holdings.tally().owned == 0 {
			return nil
		}
	}
	return context.Cause(working)
}

func (s *share) beat(ctx context.Context) {
	for alive := true; alive; alive = sleep(ctx, round) {
		s.link.announce(workersPrefix+token(s.self.Pool), s.status())
	}
}

func (s *share) hear(message *nats.Msg) {
	var other schemas.Worker
	if json.Unmarshal(message.Data, &other) == nil && other.ID != "" && other.ID != s.self.ID {
		s.roster.hear(other)
	}
}

func (s *share) answerPing(message *nats.Msg) {
	// The asker chooses the subject, and must not borrow a worker's right to write events.
	if strings.HasPrefix(message.Reply, clientInbox+".") || strings.HasPrefix(message.Reply, importedInbox+".") {
		s.link.announce(message.Reply, pingAnswer{Keys: s.roster.commonKeys(s.self.Keys)})
	}
}

// divide is one round. An overdue worker gives up even the partitions that are busy.
func (s *share) divide(ctx context.Context, intake *intake, overdue bool) error {
	began := time.Now()
	asking, cancel := context.WithTimeout(ctx, firstAttempt+retryPause)
	defer cancel()
	stored, revision, err := s.table.Read(asking)
	if err != nil {
		return err
	}
	var table owners
	_ = json.Unmarshal(stored, &table) // One that cannot be read is divided afresh.
	s.adopt(table, began, intake)
	s.roster.count(table, s.self.ID)

	next, excess := table, partitions
	if !s.draining.Load() {
		next, excess = s.roster.claim(table, s.self.ID)
	}
	for _, p := range s.holdings.shed(excess, s.draining.Load()) {
		next[p] = ""
	}
	for p := range next {
		if overdue && next[p] == s.self.ID {
			next[p] = ""
		}
	}
	if next == table {
		return nil
	}
	encoded, err := json.Marshal(next)
	if err == nil {
		err = s.table.Write(asking, encoded, revision)
	}
	if err == nil {
		s.adopt(next, began, intake)
	}
	if errors.Is(err, ErrOutdated) && overdue {
		return s.divide(ctx, intake, overdue)
	}
	return err
}

func (s *share) adopt(table owners, at time.Time, intake *intake) {
	if gained, lost := s.holdings.adopt(s.link.alive, table, s.self.ID, at); gained+lost > 0 {
		s.link.log.Info("partitions changed", "gained", gained, "lost", lost, "owned", bits.OnesCount64(s.holdings.tally().owned))
		intake.renew()
	}
}
