package sshconn

import (
	"context"
	"sync"
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
	"terraform.local/tfsystem/worker/internal/sshconn/sshconfig"
)

// routeCache resolves each target once for as long as its configuration files stay the same.
type routeCache struct {
	env environment
	// resolving paces the commands of Match exec.
	resolving gate

	mu     sync.Mutex
	byFile map[string]*routeTable
}

type routeTable struct {
	config  *sshconfig.Config
	checked time.Time
	routes  map[routeKey]*resolution
}

type routeKey struct {
	target   schemas.Target
	settings digest
}

type resolution struct {
	done  chan struct{}
	route *route
	err   error
}

// Destination is the same for all targets that lead to one address by one way, whatever their names and users. It dials nothing.
func (p *Pool) Destination(ctx context.Context, target schemas.Target, settings schemas.SSH) (string, error) {
	route, err := p.route(ctx, target, settings)
	if err != nil {
		return "", err
	}
	place := route.logins[0].Trust.Address()
	for hop := route.logins[0].Jump; hop != nil; hop = hop.logins[0].Jump {
		place += " via " + hop.logins[0].Trust.Address()
	}
	return place, nil
}

// route waits for as long as ctx allows. The resolution is shared, so only the pool's end stops it.
func (p *Pool) route(ctx context.Context, target schemas.Target, settings schemas.SSH) (*route, error) {
	if p.env.sharing != nil {
		if err := p.env.checkSettings(settings); err != nil {
			return nil, err
		}
		settings.ConfigFile = p.env.sharing.ConfigFile
	}
	// What does not bear on the route must not split the cache.
	target.Pool, target.Sudo, target.AwaitBoot = "", false, false
	if !target.KnownOnly {
		target.Known = schemas.Machine{}
	}
	found, config, err := p.routes.find(settings.ConfigFile, routeKey{target, digestOf(settings)})
	if err != nil {
		return nil, err
	}
	if config != nil {
		go func() {
			defer close(found.done)
			defer p.routes.resolving.enter(p.ctx)()
			found.route, found.err = router{ctx: p.ctx, config: config, env: p.env, settings: settings}.admit(target)
		}()
	}
	if err := wait.For(ctx, found.done); err != nil {
		return nil, schemas.AsFailure(err)
	}
	return found.route, found.err
}

// find returns a configuration along with the resolution when that is new, and the caller's to do.
func (c *routeCache) find(configFile string, key routeKey) (*resolution, *sshconfig.Config, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	table := c.byFile[configFile]
	if table != nil && time.Since(table.checked) >= c.env.configRecheck {
		table.checked = time.Now()
		if table.config.Changed() {
			delete(c.byFile, configFile)
			table = nil
		}
	}
	if table == nil {
		config, err := sshconfig.Load(configFile, c.env.systemDir, c.env.local)
		if err != nil {
			return nil, nil, configFailure(err)
		}
		table = &routeTable{config: config, checked: time.Now(), routes: map[routeKey]*resolution{}}
		c.byFile[configFile] = table
	}
	if found := table.routes[key]; found != nil {
		return found, nil, nil
	}
	found := &resolution{done: make(chan struct{})}
	table.routes[key] = found
	return found, table.config, nil
}

func (c *routeCache) forget() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.byFile)
}
