package render

import (
	"context"
	"sync"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/ansible/facts"
	"terraform.local/tfsystem/provider/internal/ansible/vars"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/wait"
)

// factCache lets the resources of a run share one gathering on each host.
type factCache struct {
	mu      sync.Mutex
	byLogin map[login]*gathering
}

type login struct {
	host string
	sudo bool
}

// gathering has one of facts and failure once done is closed.
type gathering struct {
	done    chan struct{}
	facts   *vars.Dict
	failure *schemas.Failure
	// awaitedBoot says that it waited as long as a change does.
	awaitedBoot bool
}

// Forget follows a change that may have altered a host's facts.
func (s *Session) Forget(host string) {
	s.facts.mu.Lock()
	defer s.facts.mu.Unlock()
	delete(s.facts.byLogin, login{host, false})
	delete(s.facts.byLogin, login{host, true})
}

// gather returns a finished gathering for each host, and runs those that no other resource has begun.
func (c *factCache) gather(ctx context.Context, b dispatch.Block, hosts []string, route dispatch.Route) map[string]*gathering {
	all, begun := map[string]*gathering{}, map[string]*gathering{}
	request := b.Request(schemas.Observe, kinds.Facts{}, nil, route)
	request.Purpose.Bookkeeping = true
	c.mu.Lock()
	for _, host := range hosts {
		to := route(host)
		key := login{host, to.Target.Sudo}
		if known := c.byLogin[key]; known == nil || to.Target.AwaitBoot && !known.awaitedBoot && !known.hasSucceeded() {
			c.byLogin[key] = &gathering{done: make(chan struct{}), awaitedBoot: to.Target.AwaitBoot}
			begun[host], request.Recipients = c.byLogin[key], append(request.Recipients, to)
		}
		all[host] = c.byLogin[key]
	}
	c.mu.Unlock()
	b.Follow(ctx, []broker.Request{request}, func(result broker.Result) {
		if g := begun[result.Target.Host]; g != nil {
			g.end(result)
			delete(begun, result.Target.Host)
		}
	})
	for host, g := range all {
		if err := wait.For(ctx, g.done); err != nil {
			all[host] = &gathering{failure: schemas.AsFailure(err)}
		}
	}
	return all
}

func (g *gathering) hasSucceeded() bool {
	select {
	case <-g.done:
		return g.failure == nil
	default:
		return false
	}
}

func (g *gathering) end(result broker.Result) {
	defer close(g.done)
	if g.failure = result.Failure; g.failure != nil {
		return
	}
	state, err := dispatch.Decode[kinds.FactsState](result.Before)
	if g.failure = schemas.AsFailure(err); err == nil {
		g.facts = facts.Of(state)
	}
}
