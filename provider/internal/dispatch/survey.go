package dispatch

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
)

// Terraform refreshes a few resources at a time, and each only after those that it depends on. So the first to refresh
// on a host has that surveyed for the whole project, and the others take their answers from there. Only a plan refreshes,
// and a Session lasts no longer than that, so no answer is older than the plan and no apply gets one.

// surveyWeight is how many resources a host is taken to have.
const surveyWeight = 10

// surveys are by the way to the host.
type surveys struct {
	mu      sync.Mutex
	byRoute map[surveyRoute]*survey
}

type surveyRoute struct {
	target schemas.Target
	access *schemas.Access
}

// survey is that of one host. The rest is set when done is closed.
type survey struct {
	done    chan struct{}
	machine schemas.Machine
	// failure is set if every job for the host would fail in the same way.
	failure *schemas.Failure
	// readings are by the id of their resource, which takes its own out.
	readings map[string]*reading
}

// reading is a schemas.Reading whose Standing is still text, in which form a fleet's take far less memory.
type reading struct {
	ID       string          `json:"id"`
	Probe    string          `json:"probe"`
	State    json.RawMessage `json:"state"`
	Standing json.RawMessage `json:"standing"`
}

// Refresh is Do for a resource's observations, which it answers from surveys where it can. recorded says which hosts' records list the resource.
func (s *Session) Refresh(ctx context.Context, recorded func(host string) bool, requests ...broker.Request) Results {
	answered, rest := Results{}, make([]broker.Request, len(requests))
	probes := make([]string, len(requests))
	var asked []broker.Recipient
	for n, request := range requests {
		// A survey has no part in a resource's timeout.
		if probe := schemas.ProbeOf(request.Spec); probe != nil && request.Timeout == 0 {
			probes[n] = probe.Fingerprint()
			asked = append(asked, slices.DeleteFunc(slices.Clone(request.Recipients), func(to broker.Recipient) bool { return !recorded(to.Target.Host) })...)
		}
	}
	surveyed := s.survey(ctx, asked) // All at once, since each host may have a request of its own.
	for n, request := range requests {
		if rest[n] = request; probes[n] != "" {
			rest[n].Recipients = s.answer(ctx, request, probes[n], surveyed, answered)
		}
	}
	s.Follow(ctx, rest, func(result broker.Result) { answered[result.Target.Host] = result })
	return answered
}

// answer adds to results what the surveys have for a request, and returns the recipients that remain.
func (s *Session) answer(ctx context.Context, request broker.Request, probe string, surveyed map[string]*survey, results Results) (rest []broker.Recipient) {
	for _, to := range request.Recipients {
		found := surveyed[to.Target.Host]
		if found == nil || wait.For(ctx, found.done) != nil {
			rest = append(rest, to)
			continue
		}
		if result, answered := s.surveys.take(found, to, request.Resource.ID, probe); answered {
			results[to.Target.Host] = result
		} else {
			rest = append(rest, to)
		}
	}
	return rest
}

// take is the result of a resource's probe, if the survey has one.
func (s *surveys) take(found *survey, to broker.Recipient, id, probe string) (_ broker.Result, answered bool) {
	if found.failure != nil {
		return failed(to, found.failure), true
	}
	s.mu.Lock()
	own := found.readings[id]
	delete(found.readings, id)
	s.mu.Unlock()
	if own == nil || own.Probe != probe {
		return broker.Result{}, false
	}
	standing, err := Decode[schemas.Standing](own.Standing)
	return broker.Result{Target: to.Target, Status: schemas.Unchanged, Machine: found.machine, Before: own.State, Standing: &standing}, err == nil
}

// survey returns that of each host, and runs those that no other resource has begun.
func (s *Session) survey(ctx context.Context, hosts []broker.Recipient) map[string]*survey {
	all, begun := make(map[string]*survey, len(hosts)), map[string]*survey{}
	request := broker.Request{Action: schemas.Observe, Spec: schemas.Record{Op: schemas.Survey}, Weight: surveyWeight}

	s.surveys.mu.Lock()
	for _, to := range hosts {
		route := surveyRoute{to.Target, to.Access}
		if s.surveys.byRoute[route] == nil {
			s.surveys.byRoute[route] = &survey{done: make(chan struct{})}
			begun[to.Target.Host], request.Recipients = s.surveys.byRoute[route], append(request.Recipients, to)
		}
		all[to.Target.Host] = s.surveys.byRoute[route]
	}
	s.surveys.mu.Unlock()
	if len(begun) == 0 {
		return all
	}

	request.Resource = &schemas.Resource{ResourceName: schemas.ResourceName{Project: s.Project()}}
	// A slow host must not hold up the resources that wait only for others.
	s.Follow(ctx, []broker.Request{request}, func(result broker.Result) {
		if found := begun[result.Target.Host]; found != nil {
			found.end(result)
			delete(begun, result.Target.Host)
		}
	})
	return all
}

func (s *survey) end(result broker.Result) {
	defer close(s.done)
	if result.Failure != nil {
		if result.Failure.Code.ShutsOut() {
			s.failure = result.Failure
		}
		return
	}
	var state struct {
		Readings []*reading `json:"readings"`
	}
	_ = json.Unmarshal(result.Before, &state) // Without it, each resource asks for itself.
	s.machine, s.readings = result.Machine, make(map[string]*reading, len(state.Readings))
	for _, own := range state.Readings {
		if own != nil {
			s.readings[own.ID] = own
		}
	}
}
