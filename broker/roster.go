package broker

import (
	"maps"
	"slices"
	"sync"

	"terraform.local/tfsystem/schemas"
)

// owners names the worker of each partition of a pool, or none. It is a stored format.
type owners [partitions]string

// roster is what one worker knows of the others in its pool. It counts their
// silence in its own rounds, not in time: no clocks need agree, and a worker
// that was paused or cut off does not take the others for dead.
type roster struct {
	mu     sync.Mutex
	others map[string]*colleague
}

type colleague struct {
	schemas.Worker
	silentRounds int
}

func (r *roster) hear(worker schemas.Worker) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.others[worker.ID] = &colleague{Worker: worker}
}

// count ends a round. An owner that was never heard gets as long to speak as any other.
func (r *roster) count(table owners, self string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, owner := range table {
		if owner != "" && owner != self && r.others[owner] == nil {
			r.others[owner] = &colleague{}
		}
	}
	maps.DeleteFunc(r.others, func(id string, other *colleague) bool {
		other.silentRounds++
		return other.silentRounds > deadAfter && !slices.Contains(table[:], id)
	})
}

// claim returns the table with as many free or abandoned partitions given to self as are its due,
// and the number that it has beyond its due.
func (r *roster) claim(table owners, self string) (_ owners, excess int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	sharers, ahead := 1, 0
	for id, other := range r.others {
		if other.silentRounds <= deadAfter && !other.Draining {
			if sharers++; id < self {
				ahead++
			}
		}
	}
	excess = -partitions / sharers
	if ahead < partitions%sharers {
		excess--
	}
	for _, owner := range table {
		if owner == self {
			excess++
		}
	}
	for p, owner := range table {
		// What self has no room for is freed, or a worker that has just joined would count the silence afresh.
		if other := r.others[owner]; other != nil && other.silentRounds > deadAfter {
			table[p] = ""
		}
		if excess < 0 && table[p] == "" {
			table[p] = self
			excess++
		}
	}
	return table, max(excess, 0)
}

// commonKeys returns those of own that every other worker has too.
func (r *roster) commonKeys(own []string) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(own), func(key string) bool {
		for _, other := range r.others {
			if other.ID != "" && other.silentRounds <= deadAfter && !slices.Contains(other.Keys, key) {
				return true
			}
		}
		return false
	})
}
