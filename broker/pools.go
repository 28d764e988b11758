package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
)

const (
	// pingTimeout is how long a pool has to show a first worker, which may be just reconnecting.
	pingTimeout = 4 * time.Second
	// pingCacheTime is how long what a ping found is relied on.
	pingCacheTime = 30 * time.Second
	// noWorkerTimeout is how long jobs wait in a pool that has lost all its workers.
	noWorkerTimeout = time.Minute
)

var errJobsLost = errors.New("the brokers have lost their data, and with it the jobs under way, which may have taken effect; check their hosts, and run this again")

// A poolDirectory knows the pools of workers that a Client sends jobs to.
type poolDirectory interface {
	// keyOf returns the key to seal a pool's jobs to, or a failure if they would go nowhere.
	keyOf(ctx context.Context, pool string) (string, *schemas.Failure)
	// check is for a batch that has had no outcome for a while. It fails if the jobs can no longer end.
	// emptySince is the batch's own note of when each pool was first found without a worker.
	check(ctx context.Context, waitedFor map[string]bool, emptySince map[string]time.Time) error
	// capacity is how many jobs the workers can run at once.
	capacity() int
}

// sharedPools finds out whether pools have workers, and which key to seal their jobs to.
type sharedPools struct {
	conn *natsconn.Conn
	// pinned, if any, are the only keys to seal to, newest first. Otherwise the workers' keys are trusted.
	pinned []string

	byName sync.Map // of *poolState
}

type poolState struct {
	mu      sync.Mutex
	checked time.Time
	key     string
	failure *schemas.Failure
}

// keyOf returns a failure if jobs for the pool would go nowhere.
// capacity has no limit, since workers can be added at any time.
func (*sharedPools) capacity() int { return math.MaxInt }

func (p *sharedPools) keyOf(ctx context.Context, pool string) (string, *schemas.Failure) {
	stored, _ := p.byName.LoadOrStore(pool, &poolState{})
	state := stored.(*poolState)
	state.mu.Lock()
	defer state.mu.Unlock()
	if time.Since(state.checked) < pingCacheTime {
		return state.key, state.failure
	}
	answer, err := p.ping(ctx, pool)
	if err == nil && answer.JobVersion < wire.JobVersion && wait.Sleep(ctx, wire.ForgetAfter) {
		answer, err = p.ping(ctx, pool) // The last old worker may have just stopped.
	}
	if err != nil && ctx.Err() == nil && state.key == "" && p.conn.TryAnotherNode() {
		answer, err = p.ping(ctx, pool) // A node that is cut off from the workers goes on answering for a while.
	}
	switch {
	case err == nil && answer.JobVersion < wire.JobVersion:
		state.failure = schemas.Failf(schemas.CodeQueue,
			"the pool %q has a worker of an earlier release, which cannot run this one's jobs; upgrade the workers first, which tfsystem workers lists", pool)
	case err == nil:
		state.key, state.failure = p.choose(pool, answer.Keys)
	case ctx.Err() != nil:
		return "", notStarted()
	case state.key != "": // Its workers may be restarting; the jobs will wait a while.
	case p.conn.Alive.Err() != nil:
		state.failure = schemas.Failf(schemas.CodeQueue, "%v", context.Cause(p.conn.Alive))
	default:
		state.failure = schemas.Failf(schemas.CodeQueue, "no worker serves the pool %q; start one with tfsystem worker --pool %s", pool, pool)
	}
	state.checked = time.Now()
	return state.key, state.failure
}

func (p *sharedPools) choose(pool string, offered []string) (string, *schemas.Failure) {
	trusted := p.pinned
	if len(trusted) == 0 {
		trusted = offered
	}
	for _, key := range trusted {
		if slices.Contains(offered, key) {
			return key, nil
		}
	}
	return "", schemas.Failf(schemas.CodeQueue,
		"the workers of the pool %q do not all have a key that the provider's pool.pub lists; give both sides keys from one set", pool)
}

func (p *sharedPools) ping(ctx context.Context, pool string) (answer wire.PingAnswer, err error) {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	err = p.conn.While(ctx, func(ctx context.Context) error {
		for {
			// A paused worker is still subscribed, so the next try should get to another.
			asking, cancel := context.WithTimeout(ctx, wire.HeartbeatInterval)
			reply, err := p.conn.NATS.RequestWithContext(asking, wire.PingPrefix+wire.Token(pool), nil)
			cancel()
			if err == nil {
				return json.Unmarshal(reply.Data, &answer)
			}
			if !errors.Is(err, context.DeadlineExceeded) && !wait.Sleep(ctx, natsconn.RetryDelay) || ctx.Err() != nil {
				return ctx.Err()
			}
		}
	})
	return answer, err
}

func (p *sharedPools) check(ctx context.Context, waitedFor map[string]bool, emptySince map[string]time.Time) error {
	began := time.Now()
	if lost, err := p.conn.HasLost(ctx, p.conn.Events); err != nil {
		return err
	} else if lost {
		p.conn.Fail(errJobsLost)
		return errJobsLost
	}
	if time.Since(began) > natsconn.FirstTimeout {
		clear(emptySince) // The broker was away, and the workers need time to find it again.
	}
	for pool := range waitedFor {
		if _, err := p.ping(ctx, pool); err == nil {
			delete(emptySince, pool)
		} else if first, known := emptySince[pool]; !known {
			emptySince[pool] = time.Now()
		} else if time.Since(first) > noWorkerTimeout {
			return fmt.Errorf("the pool %q has had no worker for %v; start one, and run Terraform again", pool, noWorkerTimeout)
		}
	}
	return nil
}
