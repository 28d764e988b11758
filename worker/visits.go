package worker

import (
	"sync"
	"time"
)

// handoverWait bounds how long a connection is held for the next job. That job may log in
// as another user, and then be waiting for the very room that the connection takes.
const handoverWait = time.Second

// visits hands each host's connection on from job to job. A full pool closes whatever
// is idle, so with more hosts than it has room for, every job would log in anew.
type visits struct {
	mu     sync.Mutex
	byHost map[string]*lobby
}

// A lobby counts the jobs of a host that have yet to connect.
type lobby struct {
	expected int
	// letGo, if set, releases the connection that is held for them.
	letGo func()
}

// A visit is one job's use of its host.
type visit struct {
	*visits
	host    string
	arrived bool
}

func (v *visits) announce(host string) *visit {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.byHost == nil {
		v.byHost = map[string]*lobby{}
	}
	if v.byHost[host] == nil {
		v.byHost[host] = &lobby{}
	}
	v.byHost[host].expected++
	return &visit{visits: v, host: host}
}

// arrive says that the job has its connection, or needs none. It may be repeated.
func (v *visit) arrive() {
	if v.arrived {
		return
	}
	v.arrived = true
	v.mu.Lock()
	defer v.mu.Unlock()
	l := v.byHost[v.host]
	l.hold(nil)
	if l.expected--; l.expected == 0 {
		delete(v.byHost, v.host)
	}
}

// depart calls release, but not before the next job has arrived if one is expected.
func (v *visit) depart(release func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	l := v.byHost[v.host]
	if l == nil {
		release()
		return
	}
	timer := time.AfterFunc(handoverWait, release)
	l.hold(func() {
		if timer.Stop() {
			release()
		}
	})
}

func (l *lobby) hold(letGo func()) {
	if l.letGo != nil {
		l.letGo()
	}
	l.letGo = letGo
}
