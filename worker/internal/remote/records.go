package remote

import (
	"sync"
	"time"
	"weak"

	"terraform.local/tfsystem/jobs/record"
)

// recordRetention is how long a record stays in memory for the next job. Idle connections would otherwise hold those of a whole fleet.
const recordRetention = 3 * time.Second

// recordCache gives all jobs of an account the same store, for as long as any has it.
type recordCache struct {
	root bool

	mu      sync.Mutex
	current weak.Pointer[record.Store]
	// retained is current until expiry fires.
	retained *record.Store
	expiry   *time.Timer
}

func (c *recordCache) store() *record.Store {
	c.mu.Lock()
	defer c.mu.Unlock()
	store := c.current.Value()
	if store == nil {
		store = record.NewStore(c.root)
		c.current = weak.Make(store)
	}
	if c.expiry == nil {
		c.expiry = time.AfterFunc(recordRetention, c.expire)
	}
	c.retained = store
	c.expiry.Reset(recordRetention)
	return store
}

func (c *recordCache) expire() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.retained = nil
}
