package remote

import (
	"context"
	"sync"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/worker/internal/remote/shell"
)

const answerLife = 5 * time.Second

// answers lets the jobs of a machine share the output of a script, also while it is being fetched.
type answers struct {
	mu      sync.Mutex
	known   map[question]*answer
	expires time.Time
}

type question struct {
	account *shell.Account
	since   time.Time
	script  string
}

type answer struct {
	// ready is closed once output and good are set.
	ready  chan struct{}
	output jobs.Output
	good   bool
}

func (a *answers) get(ctx context.Context, q question, query func(context.Context, string) (jobs.Output, error)) (jobs.Output, error) {
	shared, first := a.entry(q)
	if first {
		defer close(shared.ready)
		output, err := query(ctx, q.script)
		shared.output, shared.good = output, err == nil && output.ExitCode == 0
		return output, err
	}
	select {
	case <-shared.ready:
	case <-ctx.Done():
		return jobs.Output{}, ctx.Err()
	}
	if !shared.good {
		return query(ctx, q.script)
	}
	return shared.output, nil
}

func (a *answers) entry(q question) (shared *answer, first bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if now := time.Now(); a.known == nil || now.After(a.expires) {
		a.known, a.expires = map[question]*answer{}, now.Add(answerLife)
	}
	if first = a.known[q] == nil; first {
		a.known[q] = &answer{ready: make(chan struct{})}
	}
	return a.known[q], first
}

func (a *answers) forget() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.known = nil
}
