// Package coalesce lets callers that wait at the same time share one call.
//
// Unlike with singleflight, nobody joins a call that has begun. So each result is newer than the request for it.
package coalesce

import (
	"context"
	"sync"

	"terraform.local/tfsystem/schemas/wait"
)

// Group runs one call at a time for each key. The zero value is ready for concurrent use.
type Group[Key comparable, Item, Result any] struct {
	mu sync.Mutex
	// last has the newest flight of each key that has not ended.
	last map[Key]*flight[Item, Result]
}

// A flight is one call. Its first caller makes it.
type flight[Item, Result any] struct {
	items []Item
	begun bool
	// done is closed once the rest is set. abandoned says that the first caller's context ended.
	done      chan struct{}
	result    Result
	err       error
	abandoned bool
}

// Do adds item to the next call for key, and returns that call's result. One caller's context never fails another.
func (g *Group[Key, Item, Result]) Do(ctx context.Context, key Key, item Item, call func(context.Context, []Item) (Result, error)) (result Result, err error) {
	for {
		f, previous, leads := g.join(key, item)
		if leads {
			g.lead(ctx, key, f, previous, call)
			return f.result, f.err
		}
		if err := wait.For(ctx, f.done); err != nil {
			return result, err
		}
		if !f.abandoned {
			return f.result, f.err
		}
	}
}

func (g *Group[Key, Item, Result]) join(key Key, item Item) (f, previous *flight[Item, Result], leads bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if f = g.last[key]; f == nil || f.begun {
		if g.last == nil {
			g.last = map[Key]*flight[Item, Result]{}
		}
		previous, f, leads = f, &flight[Item, Result]{done: make(chan struct{})}, true
		g.last[key] = f
	}
	f.items = append(f.items, item)
	return f, previous, leads
}

func (g *Group[Key, Item, Result]) lead(ctx context.Context, key Key, f, previous *flight[Item, Result], call func(context.Context, []Item) (Result, error)) {
	if previous != nil {
		f.err = wait.For(ctx, previous.done)
	}
	g.mu.Lock()
	f.begun = true
	g.mu.Unlock()

	f.abandoned = true // Also if the call panics.
	defer func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		if g.last[key] == f {
			delete(g.last, key)
		}
		close(f.done)
	}()
	if f.err == nil {
		f.result, f.err = call(ctx, f.items)
	}
	f.abandoned = f.err != nil && ctx.Err() != nil
}
