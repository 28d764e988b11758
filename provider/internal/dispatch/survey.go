package dispatch

import (
	"context"
	"sync"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
)

// Terraform refreshes a few resources at a time, and each only after those that it depends on. So the first to refresh
// on a host has that surveyed for the whole project, and the others take their answers from there. Only a plan refreshes,
// and a Session lasts no longer than that, so no answer is older than the plan and no apply gets one.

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
	readings map[string]*schemas.Reading
}

// Refresh is Do for a resource's observations, which it answers from surveys where it can. recorded says which hosts' records list the resource.
func (s *Session) Refresh(ctx context.Context, recorded func(host string) bool, requests ...broker.Request) Results {
	answered, rest := Results{}, make([]broker.Request, len(requests))
	for n, request := range requests {
		rest[n] = request
		// A survey has no part in a resource's timeout.
		if probe := schemas.ProbeOf(request.Spec); probe != nil && request.Timeout == 0 {
			rest[n].Recipients = s.answer(ctx, request, probe.Fingerprint(), recorded, answered)
		}
	}
	for name, result := range s.Do(ctx, rest...) {
		answered[name] = result
	}
	return answered
}

// answer adds to results what the surveys have for a request, and returns the recipients that remain.
func (s *Session) answer(ctx context.Context, request broker.Request, probe string, recorded func(string) bool, results Results) (rest []broker.Recipient) {
	var asked []broker.Recipient
	for _, to := range request.Recipients {
		if recorded(to.Target.Host) {
			asked = append(asked, to)
		} else {
			rest = append(rest, to)
		}
	}
	for n, found := range s.survey(ctx, asked) {
		to := asked[n]
		if wait.For(ctx, found.done) != nil {
			rest = append(rest, to)
			continue
		}
		switch reading := s.surveys.take(found, request.Resource.ID); {
		case found.failure != nil:
			results.fail(to, found.failure)
		case reading == nil || reading.Probe != probe:
			rest = append(rest, to)
		default:
			results[to.Target.Host] = broker.Result{
				Target: to.Target, Status: schemas.Unchanged, Machine: found.machine, Before: reading.State, Standing: &reading.Standing,
			}
		}
	}
	return rest
}

func (s *surveys) take(found *survey, id string) *schemas.Reading {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer delete(found.readings, id)
	return found.readings[id]
}

// survey returns that of each host, and runs those that no other resource has begun.
func (s *Session) survey(ctx context.Context, hosts []broker.Recipient) []*survey {
	all, begun := make([]*survey, len(hosts)), map[string]*survey{}
	request := broker.Request{Action: schemas.Observe, Spec: schemas.Record{Op: schemas.Survey}}

	s.surveys.mu.Lock()
	for n, to := range hosts {
		route := surveyRoute{to.Target, to.Access}
		if s.surveys.byRoute[route] == nil {
			s.surveys.byRoute[route] = &survey{done: make(chan struct{})}
			begun[to.Target.Host], request.Recipients = s.surveys.byRoute[route], append(request.Recipients, to)
		}
		all[n] = s.surveys.byRoute[route]
	}
	s.surveys.mu.Unlock()
	if len(begun) == 0 {
		return all
	}

	request.Resource = &schemas.Resource{ResourceName: schemas.ResourceName{Project: s.Project()}}
	// A slow host must not hold up the resources that wait only for others.
	end := func(result broker.Result) {
		if found := begun[result.Target.Host]; found != nil {
			found.end(result)
			delete(begun, result.Target.Host)
		}
	}
	for _, result := range s.follow(ctx, []broker.Request{request}, end) {
		end(result)
	}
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
	state, _ := Decode[schemas.RecordState](result.Before) // Without it, each resource asks for itself.
	s.machine, s.readings = result.Machine, make(map[string]*schemas.Reading, len(state.Readings))
	for n := range state.Readings {
		s.readings[state.Readings[n].ID] = &state.Readings[n]
	}
}
