package lease

import (
	"maps"
	"slices"
	"sync"

	"terraform.local/tfsystem/broker/internal/wire"
)

// owners names the worker of each partition of a pool, or none. It is a stored format.
type owners [wire.Partitions]string

// members is what one worker knows of the others in its pool. It counts their
// silence in its own rounds, not in time: no clocks need agree, and a worker
// that was paused or cut off does not take the others for dead.
type members struct {
	mu     sync.Mutex
	others map[string]*peer
}

type peer struct {
	wire.Heartbeat
	silentRounds int
}

func (m *members) noteHeartbeat(heartbeat wire.Heartbeat) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.others[heartbeat.ID] = &peer{Heartbeat: heartbeat}
}

// endRound counts the silence of the others. An unknown owner gets as long to send a heartbeat as any other.
func (m *members) endRound(table owners, self string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, owner := range table {
		if owner != "" && owner != self && m.others[owner] == nil {
			m.others[owner] = &peer{}
		}
	}
	maps.DeleteFunc(m.others, func(id string, other *peer) bool {
		other.silentRounds++
		return other.silentRounds > deadAfter && !slices.Contains(table[:], id)
	})
}

// claim returns the table with as many free or abandoned partitions given to self as make up its share,
// and the number that it has beyond its share.
func (m *members) claim(table owners, self string) (_ owners, excess int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	sharers, ahead := 1, 0
	for id, other := range m.others {
		if other.silentRounds <= deadAfter && !other.Draining {
			sharers++
			if id < self {
				ahead++
			}
		}
	}
	excess = -wire.Partitions / sharers
	if ahead < wire.Partitions%sharers {
		excess--
	}
	for _, owner := range table {
		if owner == self {
			excess++
		}
	}
	for p, owner := range table {
		// What self has no room for is freed, or a worker that has just joined would count the silence afresh.
		if other := m.others[owner]; other != nil && other.silentRounds > deadAfter {
			table[p] = ""
		}
		if excess < 0 && table[p] == "" {
			table[p] = self
			excess++
		}
	}
	return table, max(excess, 0)
}

// commonJobVersion returns the newest that all the workers run. One that has fallen silent is passed over
// sooner than it loses its partitions: if it does get a newer job, it refuses that.
func (m *members) commonJobVersion() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	version := wire.JobVersion
	for _, other := range m.others {
		if other.ID != "" && other.silentRounds < int(wire.ForgetAfter/wire.HeartbeatInterval)-1 {
			version = min(version, other.JobVersion)
		}
	}
	return version
}

// commonKeys returns those of own that every other worker has too.
func (m *members) commonKeys(own []string) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(own), func(key string) bool {
		for _, other := range m.others {
			if other.ID != "" && other.silentRounds <= deadAfter && !slices.Contains(other.Keys, key) {
				return true
			}
		}
		return false
	})
}
