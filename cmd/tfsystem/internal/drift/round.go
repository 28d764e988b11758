package drift

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/cmd/tfsystem/internal/replay"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/recheck"
)

const (
	// A batch ends after this many things, or bytes of them.
	maxBatchThings, maxBatchBytes = 256, 256 << 10
	// manyHosts is the number from which a spec is kept apart from those of single hosts, so that it is sent once for all.
	manyHosts = 8
	// maxRecalls bounds the reads of content from the history that run at once.
	maxRecalls = 16
)

// round is one look at all hosts.
type round struct {
	*visit
	timeout time.Duration
	checks  []*check
	// mu guards the checks, while jobs run.
	mu sync.Mutex
}

// check is one host's part in a round.
type check struct {
	*host
	recipient broker.Recipient
	// findings has one for each thing. Its Result is empty until that is known.
	findings []Finding
	// failure is set if the host could not be asked, and contact if it has answered.
	failure *schemas.Failure
	contact time.Time
}

func (c *Checker) newRound(v *visit) (*round, error) {
	r, accesses := &round{visit: v, timeout: c.Timeout}, map[*schemas.Access]*schemas.Access{}
	for _, h := range v.hosts {
		to := v.session.Recipient(h.name)
		to.Target = replay.Route(to.Target, v.isOwn(h), h.latest)
		if !v.isOwn(h) && to.Access.SSH.Port == 0 {
			to.Target.Address = withRecordedPort(to.Target)
		}
		configured := to.Access
		if err := c.Login.Amend(&to); err != nil {
			return nil, err
		}
		accesses[configured] = cmp.Or(accesses[configured], to.Access) // One that hosts share is sealed once.
		to.Access = accesses[configured]
		r.checks = append(r.checks, &check{host: h, recipient: to, findings: make([]Finding, len(h.things))})
	}
	return r, nil
}

// withRecordedPort adds to an address the unusual port that a provider block which is not at hand may have given.
func withRecordedPort(target schemas.Target) string {
	address := cmp.Or(target.Address, target.Host)
	written, err := schemas.ParseEndpoint(address)
	dialled, _ := schemas.ParseEndpoint(target.Known.Address) // The local host has none.
	if err != nil || written.Port != 0 || dialled.Port == 0 || dialled.Port == 22 {
		return target.Address
	}
	return strings.TrimPrefix(written.User+"@", "@") + net.JoinHostPort(written.Name, strconv.Itoa(dialled.Port))
}

func (c *check) pool() string { return cmp.Or(c.recipient.Target.Pool, "default") }

func (c *check) isAlarming() bool {
	return c.failure != nil || slices.ContainsFunc(c.findings, func(finding Finding) bool { return finding.Result == Differs || finding.Result == Failed })
}

func (r *round) run(ctx context.Context) {
	unreadable, uses := r.recall(ctx)
	var batches []job
	for _, c := range r.checks {
		elsewhere := c.isElsewhere()
		for n, thing := range c.things {
			switch {
			case elsewhere:
				c.findings[n] = Finding{Result: Unchecked, Detail: "it is on the machine " + c.latest.Run.Machine}
			case thing.spec == nil:
				c.findings[n] = Finding{Result: Unchecked, Detail: thing.unchecked}
			case unreadable[thing.spec] != nil:
				c.findings[n] = Finding{Result: Failed, Detail: unreadable[thing.spec].Error()}
			}
		}
		if !elsewhere {
			batches = append(batches, c.batches(uses)...)
		}
	}
	r.send(ctx, batches)

	var singles []job
	for _, c := range r.checks {
		for n := range c.things {
			if c.findings[n].Result == "" {
				singles = append(singles, c.single(n))
			}
		}
	}
	r.send(ctx, singles)
}

// recall reads the specs that no earlier round has. It also counts the things of each.
func (r *round) recall(ctx context.Context) (unreadable map[*spec]error, uses map[*spec]int) {
	unreadable, uses = map[*spec]error{}, map[*spec]int{}
	var reading errgroup.Group
	reading.SetLimit(maxRecalls)
	for _, c := range r.checks {
		for _, thing := range c.things {
			s := thing.spec
			if uses[s]++; s == nil || uses[s] > 1 || s.kept != nil {
				continue
			}
			reading.Go(func() (err error) {
				s.kept, err = replay.Recall(ctx, r.log, s.step, false)
				r.mu.Lock()
				defer r.mu.Unlock()
				unreadable[s] = err
				return nil
			})
		}
	}
	_ = reading.Wait() // None fails.
	return unreadable, uses
}

// batches has at least one, so that a host with nothing to check is heard from too.
func (c *check) batches(uses map[*spec]int) (jobs []job) {
	type class struct{ sudo, common bool }
	type draft struct {
		class
		things []int
		size   int
	}
	var drafts []*draft
	open := map[class]*draft{}
	for n, thing := range c.things {
		if c.findings[n].Result != "" {
			continue
		}
		class, size := class{thing.spec.sudo, uses[thing.spec] >= manyHosts}, len(thing.spec.kept.Box.Data)
		if d := open[class]; d == nil || len(d.things) == maxBatchThings || d.size+size > maxBatchBytes {
			open[class] = &draft{class: class}
			drafts = append(drafts, open[class])
		}
		open[class].things, open[class].size = append(open[class].things, n), open[class].size+size
	}
	if drafts == nil {
		return []job{c.batch(nil, false)}
	}
	for _, d := range drafts {
		jobs = append(jobs, c.batch(d.things, d.sudo))
	}
	return jobs
}

func (c *check) batch(things []int, sudo bool) job {
	// Hosts get their things in the order in which an apply happened to reach them.
	slices.SortFunc(things, func(a, b int) int { return cmp.Compare(c.things[a].spec.number, c.things[b].spec.number) })
	j := job{check: c, sudo: sudo}
	for _, n := range things {
		j.key += fmt.Sprint(c.things[n].spec.number, " ")
	}
	j.request = func() broker.Request {
		var batch recheck.Batch
		for _, n := range things {
			s := c.things[n].spec
			batch.Things = append(batch.Things, recheck.Thing{Kind: s.kind, Spec: s.kept.Box, Amendment: s.kept.Amendment, ResourceID: s.resourceID})
		}
		return broker.Request{Action: schemas.Observe, Spec: batch, Weight: len(things), Purpose: schemas.Purpose{Bookkeeping: true}}
	}
	j.ended = func(result broker.Result) {
		if failure := result.Failure; failure != nil && failure.Code != schemas.CodeInvalid { // An older worker takes the things one by one.
			c.failure = failure
			for _, n := range things {
				c.settle(n, result)
			}
		}
		var found recheck.BatchState
		if json.Unmarshal(result.Before, &found) != nil || result.Failure != nil || len(found.Same) != len(things) {
			return
		}
		for i, n := range things {
			if found.Same[i] {
				c.settle(n, broker.Result{})
			}
		}
	}
	return j
}

func (c *check) single(n int) job {
	s := c.things[n].spec
	request := broker.Request{Action: schemas.Observe, Kept: s.kept, Purpose: s.purpose, Sensitive: s.step.Sealed.Claim.Sensitive}
	if s.resourceID != "" {
		request.Resource = &schemas.Resource{ResourceName: schemas.ResourceName{ID: s.resourceID}}
	}
	return job{
		check: c, sudo: s.sudo, key: fmt.Sprint(s.number),
		request: func() broker.Request { return request }, ended: func(result broker.Result) { c.settle(n, result) },
	}
}

// settle takes in what a look at a thing has found. A failure's Detail may quote content, and is left out.
func (c *check) settle(n int, result broker.Result) {
	switch thing := c.things[n]; {
	case result.Failure != nil:
		c.findings[n] = Finding{Result: Failed, Detail: result.Failure.Message}
	case len(result.Drift) > 0 && thing.inDoubt:
		c.findings[n] = Finding{Result: Unchecked, Detail: "its last job failed or has not ended, so it may hold what that job set"}
	case len(result.Drift) > 0:
		c.findings[n] = Finding{Result: Differs, Detail: schemas.JoinDrift(result.Drift, ", ")}
	case thing.unchecked != "":
		c.findings[n] = Finding{Result: Unchecked, Detail: thing.unchecked + "; the rest is the same", same: true}
	default:
		c.findings[n] = Finding{Result: Same, same: true}
	}
}
