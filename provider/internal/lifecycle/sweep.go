package lifecycle

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/schemas"
)

// maxUndos bounds how often one sweep tries one thing. A package is tried again whenever another has gone.
const maxUndos = 16

// sweep runs the undos that hosts' records say are due, each as a job of its own kind.
type sweep struct {
	*instance
	own         schemas.Resource
	route       func(host string) broker.Recipient
	diagnostics *diag.Diagnostics
	tries       map[hostThing]int
	// left has, for the name of each thing and each reason, the hosts on which it stays.
	left map[leftThing]failures
}

type (
	hostThing struct{ host, thing string }
	leftThing struct{ thing, reason string }
)

// scope says whose undos a sweep runs.
type scope int

const (
	ownThings scope = iota
	// freedThings are also those of others that had to wait. Their failures are warnings.
	freedThings
	// allThings are also those that were put off for the last resource to drop the host.
	allThings
)

func (i *instance) newSweep(route func(string) broker.Recipient, diagnostics *diag.Diagnostics) *sweep {
	s := &sweep{instance: i, own: i.resource(), route: route, diagnostics: diagnostics, tries: map[hostThing]int{}, left: map[leftThing]failures{}}
	_, needs, concerns := thingNames(i.declarations())
	s.own.Peers = i.plan.Peers(concerns, needs, slices.Collect(maps.Keys(i.ledger.Hosts)))
	return s
}

// undo goes on until nothing is due, and keeps standings up to date. A host stops at the first failure that counts.
func (s *sweep) undo(ctx context.Context, hosts []string, standings map[string]*schemas.Standing, reach scope) failures {
	problems := failures{}
	for {
		var requests requestSet
		running := map[string][]schemas.Undo{}
		for _, name := range problems.spare(hosts) {
			if undos, spec := s.next(name, standings[name], reach); undos != nil {
				running[name] = undos
				requests.add(s.requestFor(undos, spec), s.route(name))
			}
		}
		if len(running) == 0 {
			return problems
		}
		for name, result := range s.session.do(ctx, requests.all...) {
			undos := running[name]
			s.session.undos.end(name, undos)
			if failure := s.noteUndo(name, undos, result, reach); failure != nil {
				problems[name] = failure
			} else if result.Failure == nil && result.Standing != nil {
				standings[name].Due = result.Standing.Due
				// The record keeps no destroy_command, so only the withdrawal learns that one is blocked.
				if !s.RunsOnce {
					standings[name].Blocked = result.Standing.Blocked
				}
			}
		}
		hosts = slices.Collect(maps.Keys(running))
	}
}

// next picks the newest thing that is this sweep's to undo, and those after it that the same job can do.
func (s *sweep) next(host string, standing *schemas.Standing, reach scope) (undos []schemas.Undo, spec schemas.Spec) {
	if standing == nil {
		return nil, nil
	}
	for _, undo := range standing.Due {
		own := undo.Resource.ID == s.own.ID
		if s.tries[hostThing{host, undo.Thing}] >= maxUndos || !own && reach == ownThings ||
			!own && s.session.undos.isTaken(host, undo, reach == allThings) || s.plan.ClaimOn(undo.Name, undo.Resource.ID, !own || !s.ledger.guessed).On(host) {
			continue
		}
		one, err := s.specOf(undo)
		if err != nil {
			if s.tries[hostThing{host, undo.Thing}] = maxUndos; undo.Step.Spec != nil {
				s.leaveThing(host, schemas.DescribeThing(undo.Thing), err.Error())
			}
			continue
		}
		if merger, merges := spec.(schemas.Merger); merges {
			if one, merges = merger.Merge(one); !merges {
				break
			}
		} else if spec != nil {
			break
		}
		s.tries[hostThing{host, undo.Thing}]++
		undos, spec = append(undos, undo), one
	}
	s.session.undos.begin(host, undos)
	return undos, spec
}

func (s *sweep) specOf(undo schemas.Undo) (schemas.Spec, error) {
	if undo.Step.Spec == nil {
		return s.session.undos.command(undo.Resource.ID)
	}
	spec, err := undo.Step.Decode()
	if err != nil {
		return nil, err
	}
	own, _ := s.subject.want(situation{})
	if completer, completes := own.(schemas.Completer); completes {
		spec = completer.Complete(spec)
	}
	return spec, nil
}

func (s *sweep) requestFor(undos []schemas.Undo, spec schemas.Spec) broker.Request {
	resource := s.own
	resource.Peers = nil
	for _, undo := range undos {
		resource.Undoes = append(resource.Undoes, undo.Thing)
	}
	return broker.Request{Action: schemas.Converge, Spec: spec, Resource: &resource, Timeout: s.session.undos.timeoutOf(undos[0].Resource.ID, s.timeout())}
}

// noteUndo returns the failure that ends the sweep of a host, if this is one.
func (s *sweep) noteUndo(host string, undos []schemas.Undo, result broker.Result, reach scope) *schemas.Failure {
	first, failure := undos[0], result.Failure
	own := slices.ContainsFunc(undos, func(undo schemas.Undo) bool { return undo.Resource.ID == s.own.ID })
	if failure == nil && result.Standing != nil {
		reasons := result.Standing.Left
		if fault := result.Standing.Fault; fault != nil {
			reasons = []string{fault.Message}
		}
		for _, reason := range reasons {
			s.leaveThing(host, first.Resource.Key, reason)
		}
		return nil
	}
	for _, undo := range undos {
		s.tries[hostThing{host, undo.Thing}] = maxUndos
	}
	switch {
	case failure == nil:
		return errOldWorker
	case own || failure.Code.ShutsOut() || failure.Code == schemas.CodeCanceled:
		return failure
	case reach == allThings:
		return schemas.Failf(failure.Code, "the undo of %s: %s", first.Resource.Label(), failure.Message).WithDetail(failure.Detail)
	}
	s.leaveThing(host, first.Resource.Key, failure.Message)
	return nil
}

func (s *sweep) leave(host, reason string) { s.leaveThing(host, s.thing(), reason) }

func (s *sweep) leaveThing(host, thing, reason string) {
	key := leftThing{thing, reason}
	if s.left[key] == nil {
		s.left[key] = failures{}
	}
	s.left[key].remark(host, "left in place: "+reason)
}

// successors is how the rest of the plan wants the resource's chief thing.
func (s *sweep) successors() planned.Claim {
	if declarations := s.declarations(); len(declarations) > 0 {
		return s.plan.ClaimOn(declarations[0].PlannedName(), s.own.ID, true)
	}
	return planned.Claim{}
}

// report warns of all that stays, but for what waits only for the rest of this apply.
func (s *sweep) report(standings map[string]*schemas.Standing) {
	successors := s.successors()
	for name, standing := range standings {
		if successors.Anew(name) {
			continue
		}
		for _, blocked := range standing.Blocked {
			other := blocked.For
			if !s.plan.Drops(other.ID, name) && (blocked.Run != s.session.run || s.plan.Intent(other.ID) != "") {
				s.leave(name, fmt.Sprintf("%s still needs %s, which goes with that", other, schemas.DescribeThing(blocked.Thing)))
				break
			}
		}
	}
	byThing := map[string]failures{}
	for key, hosts := range s.left {
		if byThing[key.thing] == nil {
			byThing[key.thing] = failures{}
		}
		for name, remark := range hosts {
			if earlier := byThing[key.thing][name]; earlier == nil || remark.Message < earlier.Message {
				byThing[key.thing][name] = remark
			}
		}
	}
	for _, thing := range slices.Sorted(maps.Keys(byThing)) {
		s.diagnostics.Append(byThing[thing].warnings(thing, "`tfsystem managed HOST` lists what the host's record has.")...)
	}
	clear(s.left)
}

// requestSet gathers the hosts that are to get the same job.
type requestSet struct {
	all   []broker.Request
	index map[string]int
}

func (s *requestSet) add(request broker.Request, to broker.Recipient) {
	encoded, _ := json.Marshal([]any{request.Spec.Kind(), request.Spec, request.Resource}) // Specs always encode.
	at, known := s.index[string(encoded)]
	if !known {
		if s.index == nil {
			s.index = map[string]int{}
		}
		at, s.all = len(s.all), append(s.all, request)
		s.index[string(encoded)] = at
	}
	s.all[at].Recipients = append(s.all[at].Recipients, to)
}

// undos is what the resources of one apply know of each other's undos.
type undos struct {
	// commands and timeouts are by the id of a resource.
	commands, timeouts sync.Map
	// running has a hostThing for each job under way, and putOff one for each resource's id that has left its undo to a later one.
	running, putOff sync.Map
}

// offer lends others the command that undoes a resource.
func (u *undos) offer(id string, command schemas.Spec) { u.commands.Store(id, command) }

func (u *undos) command(id string) (schemas.Spec, error) {
	if command, offered := u.commands.Load(id); offered {
		return command.(schemas.Spec), nil
	}
	return nil, fmt.Errorf("only the resource %s knows its destroy_command", id)
}

func (u *undos) timeoutOf(id string, otherwise time.Duration) time.Duration {
	if timeout, known := u.timeouts.Load(id); known {
		return timeout.(time.Duration)
	}
	return otherwise
}

// isTaken reports whether another resource is running an undo or, unless last is set, it is put off.
func (u *undos) isTaken(host string, undo schemas.Undo, last bool) bool {
	_, running := u.running.Load(hostThing{host, undo.Thing})
	_, putOff := u.putOff.Load(hostThing{host, undo.Resource.ID})
	return !last && (running || putOff)
}

func (u *undos) begin(host string, all []schemas.Undo) {
	for _, undo := range all {
		u.running.Store(hostThing{host, undo.Thing}, true)
	}
}

func (u *undos) end(host string, all []schemas.Undo) {
	for _, undo := range all {
		u.running.Delete(hostThing{host, undo.Thing})
	}
}
