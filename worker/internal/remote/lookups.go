package remote

import (
	"context"
	"sync"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas/wait"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

const lookupTTL = 5 * time.Second

// lookupCache lets the jobs of a machine share the output of a script, also while it is being fetched.
type lookupCache struct {
	mu      sync.Mutex
	known   map[lookupKey]*lookup
	expires time.Time
}

type lookupKey struct {
	account *shell.Account
	since   time.Time
	script  string
}

type lookup struct {
	// ready is closed once output and good are set.
	ready  chan struct{}
	output jobs.Output
	good   bool
}

func (a *lookupCache) get(ctx context.Context, q lookupKey, query func(context.Context, string) (jobs.Output, error)) (jobs.Output, error) {
	shared, first := a.entry(q)
	if first {
		defer close(shared.ready)
		output, err := query(ctx, q.script)
		shared.output, shared.good = output, err == nil && output.ExitCode == 0
		return output, err
	}
	if err := wait.For(ctx, shared.ready); err != nil {
		return jobs.Output{}, err
	}
	if !shared.good {
		return query(ctx, q.script)
	}
	return shared.output, nil
}

func (a *lookupCache) entry(q lookupKey) (shared *lookup, first bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now := time.Now(); a.known == nil || now.After(a.expires) {
		a.known, a.expires = map[lookupKey]*lookup{}, now.Add(lookupTTL)
	}
	if first = a.known[q] == nil; first {
		a.known[q] = &lookup{ready: make(chan struct{})}
	}
	return a.known[q], first
}

func (a *lookupCache) invalidate() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.known = nil
}
