// Package address finds the Terraform addresses of the resources that jobs name, in the state of the module in the current
// folder. Terraform never tells a provider an address, so the history has none.
package address

import (
	"context"
	"sync"
	"time"

	"terraform.local/tfsystem/broker/history/summary"
)

// How long a resource that the state lacks is not looked for again. A backend is asked over the network.
const (
	rereadLocal  = time.Second
	rereadRemote = 30 * time.Second
)

// Book has the addresses that the state has shown so far. A nil Book has none. It is safe for concurrent use.
type Book struct {
	pull func() []byte

	mu      sync.Mutex
	byID    map[string]string
	files   map[string]fileVersion
	notTill time.Time
}

// Open returns a Book that reads nothing until it is asked, and runs no program after ctx has ended.
func Open(ctx context.Context) *Book {
	return &Book{pull: func() []byte { return pullState(ctx) }, byID: map[string]string{}, files: map[string]fileVersion{}}
}

// Name fills in the address of a thing. During an apply, a later call may find one.
func (b *Book) Name(thing summary.Thing) summary.Thing {
	if b == nil || thing.ResourceID == "" {
		return thing
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byID[thing.ResourceID] == "" && time.Now().After(b.notTill) {
		b.notTill = time.Now().Add(b.read())
	}
	thing.Address = b.byID[thing.ResourceID]
	return thing
}

// NameJob fills in the address of a job's resource.
func (b *Book) NameJob(job *summary.Job) { job.Address = b.Name(job.Thing()).Address }
