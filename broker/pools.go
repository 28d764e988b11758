package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"terraform.local/tfsystem/schemas"
)

const (
	// pingPatience is how long a pool has to show a first worker, which may be just reconnecting.
	pingPatience = 4 * time.Second
	// pingMemory is how long what a ping found is relied on.
	pingMemory = 30 * time.Second
	// desertedAfter is how long jobs wait in a pool that has lost all its workers.
	desertedAfter = time.Minute
)

// pools finds out whether pools have workers, and which key to seal their jobs to.
type pools struct {
	link *link
	// pinned, if any, are the only keys to seal to, newest first. Otherwise the workers' word is taken.
	pinned []string
	// only is the key of the embedded worker, which serves every pool.
	only string

	byName sync.Map // of *poolState
}

type poolState struct {
	mu      sync.Mutex
	checked time.Time
	key     string
	failure *schemas.Failure
}

func poolOf(target schemas.Target) string { return cmp.Or(target.Pool, defaultPool) }

// keyOf returns a failure if jobs for the pool would go nowhere.
func (p *pools) keyOf(ctx context.Context, pool string) (string, *schemas.Failure) {
	if p.only != "" {
		return p.only, nil
	}
	stored, _ := p.byName.LoadOrStore(pool, &poolState{})
	state := stored.(*poolState)
	state.mu.Lock()
	defer state.mu.Unlock()
	if time.Since(state.checked) < pingMemory {
		return state.key, state.failure
	}
	answer, err := p.ping(ctx, pool)
	switch {
	case err == nil:
		state.key, state.failure = p.choose(pool, answer.Keys)
	case ctx.Err() != nil:
		return "", notStarted()
	case state.key != "": // Its workers may be restarting; the jobs will wait a while.
	case p.link.alive.Err() != nil:
		state.failure = schemas.Failf(schemas.CodeQueue, "%v", context.Cause(p.link.alive))
	default:
		state.failure = schemas.Failf(schemas.CodeQueue, "no worker serves the pool %q; start one with tfsystem worker --pool %s", pool, pool)
	}
	state.checked = time.Now()
	return state.key, state.failure
}

func (p *pools) choose(pool string, offered []string) (string, *schemas.Failure) {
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

func (p *pools) ping(ctx context.Context, pool string) (answer pingAnswer, err error) {
	ctx, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	err = p.link.while(ctx, func(ctx context.Context) error {
		for {
			// A paused worker is still subscribed, so the next try should get to another.
			asking, cancel := context.WithTimeout(ctx, round)
			reply, err := p.link.conn.RequestWithContext(asking, pingPrefix+token(pool), nil)
			cancel()
			if err == nil {
				return json.Unmarshal(reply.Data, &answer)
			}
			if !errors.Is(err, context.DeadlineExceeded) && !sleep(ctx, retryPause) || ctx.Err() != nil {
				return ctx.Err()
			}
		}
	})
	return answer, err
}

// A vigil notices that the jobs of a batch can no longer end.
type vigil struct {
	pools *pools
	// since is when each pool was first found without a worker.
	since map[string]time.Time
}

// check is for a batch that has heard nothing for a while.
func (v *vigil) check(ctx context.Context, waitedFor map[string]bool) error {
	began := time.Now()
	if _, err := v.pools.link.stream(ctx, eventsStream); err != nil {
		return err
	}
	if time.Since(began) > firstAttempt {
		clear(v.since) // The broker was away, and the workers need time to find it again.
	}
	for pool := range waitedFor {
		if _, err := v.pools.ping(ctx, pool); err == nil {
			delete(v.since, pool)
		} else if first, known := v.since[pool]; !known {
			v.since[pool] = time.Now()
		} else if time.Since(first) > desertedAfter {
			return fmt.Errorf("the pool %q has had no worker for %v", pool, desertedAfter)
		}
	}
	return nil
}
