package lifecycle

import (
	"sync"

	"terraform.local/tfsystem/schemas"
)

// guard keeps one resource from undoing what another has just taken over. That is the order of
// create_before_destroy, and it is left to chance when a resource is renamed without a moved block.
type guard struct {
	things sync.Map // of *guarded, by identity
}

// guarded is where one thing was converged during this apply.
type guarded struct {
	mu       sync.Mutex
	names    map[string]bool
	machines map[schemas.Machine]bool
	// undos counts those under way, by host. A converge there waits for them.
	undos  map[string]int
	undone sync.Cond
}

func (g *guard) of(identity string) *guarded {
	fresh := &guarded{names: map[string]bool{}, machines: map[schemas.Machine]bool{}, undos: map[string]int{}}
	fresh.undone.L = &fresh.mu
	thing, _ := g.things.LoadOrStore(identity, fresh)
	return thing.(*guarded)
}

func (g *guard) beginConverge(identity string, hosts []string) {
	thing := g.of(identity)
	thing.mu.Lock()
	defer thing.mu.Unlock()
	for _, name := range hosts {
		thing.names[name] = true
	}
	for _, name := range hosts {
		for thing.undos[name] > 0 {
			thing.undone.Wait()
		}
	}
}

func (g *guard) endConverge(identity string, all results) {
	thing := g.of(identity)
	thing.mu.Lock()
	defer thing.mu.Unlock()
	for _, result := range all {
		if result.Machine.HostKey != "" {
			thing.machines[result.Machine] = true
		}
	}
}

// beginUndo splits hosts into those that are free to undo and those taken over. The caller must call done.
func (g *guard) beginUndo(identity string, hosts []string, l *ledger) (free, taken []string, done func()) {
	thing := g.of(identity)
	thing.mu.Lock()
	defer thing.mu.Unlock()
	for _, name := range hosts {
		if thing.names[name] || thing.machines[l.Hosts[name].Machine] {
			taken = append(taken, name)
		} else {
			free = append(free, name)
			thing.undos[name]++
		}
	}
	return free, taken, func() {
		thing.mu.Lock()
		defer thing.mu.Unlock()
		for _, name := range free {
			thing.undos[name]--
		}
		thing.undone.Broadcast()
	}
}
