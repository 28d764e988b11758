package drift

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
)

const (
	// maxLanes bounds the jobs that one host has at once.
	maxLanes = 32
	// stallMargin is how much longer than its timeout a job may wait, as for a host that reboots, once all the others have ended.
	stallMargin = 30 * time.Second
)

// job is a look at one host. Those with the same key have the same request.
type job struct {
	check   *check
	sudo    bool
	key     string
	request func() broker.Request
	ended   func(broker.Result)
}

// lane is jobs for different hosts, since a result names only its host.
type lane struct {
	requests []broker.Request
	// byKey has the index of each request.
	byKey  map[string]int
	byHost map[string]job
}

// send runs the jobs of all hosts at once, and returns when each has ended.
func (r *round) send(ctx context.Context, jobs []job) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	advance := func() {}
	if r.timeout > 0 {
		stalled := time.AfterFunc(r.timeout+stallMargin, cancel)
		defer stalled.Stop()
		advance = func() { stalled.Reset(r.timeout + stallMargin) }
	}
	var sending errgroup.Group
	sending.SetLimit(maxLanes)
	for _, l := range r.lanesOf(jobs) {
		sending.Go(func() error {
			r.session.Follow(ctx, l.requests, func(result broker.Result) {
				r.mu.Lock()
				defer r.mu.Unlock()
				advance()
				j := l.byHost[result.Target.Host]
				if result.Failure == nil || result.Machine != (schemas.Machine{}) {
					j.check.contact = time.Now()
				}
				j.ended(result)
			})
			return nil
		})
	}
	_ = sending.Wait() // None fails.
}

func (r *round) lanesOf(jobs []job) (lanes []*lane) {
	taken := map[string]int{}
	for _, j := range jobs {
		name := j.check.name
		if taken[name] == len(lanes) {
			lanes = append(lanes, &lane{byKey: map[string]int{}, byHost: map[string]job{}})
		}
		l := lanes[taken[name]]
		taken[name]++
		at, known := l.byKey[j.key]
		if !known {
			request := j.request()
			request.Timeout = r.timeout
			at, l.byKey[j.key], l.requests = len(l.requests), len(l.requests), append(l.requests, request)
		}
		to := j.check.recipient
		to.Target.Sudo = j.sudo
		l.byHost[name], l.requests[at].Recipients = j, append(l.requests[at].Recipients, to)
	}
	return lanes
}
