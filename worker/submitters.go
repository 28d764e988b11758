package worker

import (
	"sync"
	"time"
)

// submitterTTL only bounds memory: a submitter that is forgotten costs a fresh look at its hosts.
const submitterTTL = 10 * time.Minute

// submitters knows when each process that submits jobs was first heard from. What a worker
// learnt before then, such as that a host is down, is not used for it: the user may have mended that.
type submitters struct {
	mu      sync.Mutex
	first   map[string]time.Time
	expires time.Time
}

func (s *submitters) since(session string) time.Time {
	now := time.Now()
	if session == "" {
		return now
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if now.After(s.expires) {
		s.first, s.expires = map[string]time.Time{}, now.Add(submitterTTL)
	}
	if _, known := s.first[session]; !known {
		s.first[session] = now
	}
	return s.first[session]
}
