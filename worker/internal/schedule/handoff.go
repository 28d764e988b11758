package schedule

import (
	"sync"
	"time"
)

// handoffTimeout bounds how long a connection is held for the next job. That job may log in
// as another user, and then be waiting for the very room that the connection takes.
const handoffTimeout = time.Second

// Handoff hands each host's connection on from job to job. A full pool closes whatever
// is idle, so with more hosts than it has room for, every job would log in anew.
type Handoff struct {
	mu     sync.Mutex
	byHost map[string]*hostHandoff
}

// A hostHandoff counts the jobs of a host that have yet to connect.
type hostHandoff struct {
	expected int
	// release, if set, releases the connection that is held for them.
	release func()
}

// A Reservation is one job's use of its host.
type Reservation struct {
	*Handoff
	host      string
	connected bool
}

func (v *Handoff) Reserve(host string) *Reservation {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byHost == nil {
		v.byHost = map[string]*hostHandoff{}
	}
	if v.byHost[host] == nil {
		v.byHost[host] = &hostHandoff{}
	}
	v.byHost[host].expected++
	return &Reservation{Handoff: v, host: host}
}

// Connected says that the job has its connection, or needs none. It may be repeated.
func (v *Reservation) Connected() {
	if v.connected {
		return
	}
	v.connected = true
	v.mu.Lock()
	defer v.mu.Unlock()
	l := v.byHost[v.host]
	l.hold(nil)
	if l.expected--; l.expected == 0 {
		delete(v.byHost, v.host)
	}
}

// Pass calls release, but not before the next job has arrived if one is expected.
func (v *Reservation) Pass(release func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	l := v.byHost[v.host]
	if l == nil {
		release()
		return
	}
	timer := time.AfterFunc(handoffTimeout, release)
	l.hold(func() {
		if timer.Stop() {
			release()
		}
	})
}

func (l *hostHandoff) hold(release func()) {
	if l.release != nil {
		l.release()
	}
	l.release = release
}
