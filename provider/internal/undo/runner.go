// Package undo takes a resource off hosts: all of them in a destroy, or those that it drops in an update.
//
// The host's record decides what is undone. The provider first withdraws the resource from it, and the record answers
// with a standing: the undos that are now due, and those that another resource blocks. A Runner then sends each
// due undo as a job of its own kind, the newest first.
package undo

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/fleet"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/lists"
)

// maxTries bounds how often one Runner tries one thing. A package is tried again whenever another has gone.
const maxTries = 16

var errOldWorker = schemas.Failf(schemas.CodeInvalid, "the worker keeps no record on hosts; upgrade it")

// Model is what an undo asks of a resource's attributes.
type Model interface {
	// Spec is what the attributes want of any host, and Declarations are its things.
	Spec() schemas.Spec
	Declarations() []schemas.Declaration
	// AppliedSpec is what was last applied to a host.
	AppliedSpec(host *hoststate.Host) schemas.Spec
	// LegacyDeclarations are what a host's memo from release 0.1.0 says there is to undo.
	LegacyDeclarations(host *hoststate.Host) []schemas.Declaration
	// UndoCommand is the destroy_command for a host, which its record may not keep.
	UndoCommand(host *hoststate.Host) (command schemas.Spec, has bool)
}

// Resource is one resource in an apply.
type Resource struct {
	*fleet.Fleet
	Model Model
	// Self is how the hosts' records know it.
	Self     schemas.Resource
	RunsOnce bool
	// Plan is what else the apply does, or nil if that is not known.
	Plan   *planned.View
	Shared *Shared
}

// Shared is what the resources of one apply know of each other's undos. The zero value is ready for concurrent use.
type Shared struct {
	// commandTurns, timeouts and purposes are by the id of a resource, and commands by a hostKey with that.
	commands, commandTurns, timeouts, purposes sync.Map
	// running has a hostKey for each thing whose undo is under way, and postponed one for the id of each resource that left its undo to a later one.
	running, postponed sync.Map
	drops              dropProgress
}

// hostKey is a thing, or the id of a resource, on a host.
type hostKey struct{ host, key string }

// isOthers reports whether another resource is running an undo, or has postponed it.
func (s *Shared) isOthers(host string, undo schemas.Undo) bool {
	_, running := s.running.Load(hostKey{host, undo.Thing})
	_, postponed := s.postponed.Load(hostKey{host, undo.Resource.ID})
	return running || postponed
}

// takeTurn waits until no other resource is running the destroy_commands among some jobs. A command has no lock
// on its host, so two jobs at once would both find it due.
func (s *Shared) takeTurn(jobs map[string]job) (release func()) {
	var owners []string
	for _, j := range jobs {
		if len(j.undos) > 0 && j.undos[0].Step.Spec == nil {
			owners = append(owners, j.undos[0].Resource.ID)
		}
	}
	slices.Sort(owners) // All take them in the same order.
	var turns []*sync.Mutex
	for _, id := range slices.Compact(owners) {
		stored, _ := s.commandTurns.LoadOrStore(id, &sync.Mutex{})
		turn := stored.(*sync.Mutex)
		turn.Lock()
		turns = append(turns, turn)
	}
	return func() {
		for _, turn := range turns {
			turn.Unlock()
		}
	}
}

// Runner runs the undos that the hosts' records say are due.
type Runner struct {
	res       Resource
	route     dispatch.Route
	standings map[string]*schemas.Standing
	tries     map[hostKey]int
	// left has the warnings about what stays in place, by the name of the thing.
	left map[string]report.Failures
}

// scope says whose undos are run.
type scope int

const (
	ownThings scope = iota
	// freedThings are also those of others that had to wait for this resource. Their failures are warnings.
	freedThings
	// allThings are also those that were postponed for the last resource to drop the host.
	allThings
)

// NewRunner reaches the hosts by route.
func NewRunner(res Resource, route dispatch.Route) *Runner {
	res.Self.Peers = res.Plan.Peers(planned.ThingsOf(res.Model.Declarations()), slices.Collect(maps.Keys(res.Private.Hosts)))
	return &Runner{res: res, route: route, standings: map[string]*schemas.Standing{}, tries: map[hostKey]int{}, left: map[string]report.Failures{}}
}

// Self is the resource's, with the peers that the plan knows of.
func (r *Runner) Self() schemas.Resource { return r.res.Self }

// SetStanding takes in what a job has read in a host's record.
func (r *Runner) SetStanding(host string, standing *schemas.Standing) { r.standings[host] = standing }

// Run undoes what is due of this resource, and of those that had to wait for it.
func (r *Runner) Run(ctx context.Context, hosts []string) report.Failures {
	return r.run(ctx, hosts, r.route, r.standings, freedThings)
}

// job is one spec that does one or more undos.
type job struct {
	undos []schemas.Undo
	spec  schemas.Spec
}

// run goes on until nothing is due, and keeps standings up to date. A host stops at the first failure that counts.
func (r *Runner) run(ctx context.Context, hosts []string, route dispatch.Route, standings map[string]*schemas.Standing, whose scope) report.Failures {
	problems := report.Failures{}
	for len(hosts) > 0 {
		jobs := map[string]job{}
		for _, name := range hosts {
			if standing := standings[name]; standing != nil {
				jobs[name] = r.nextJob(name, standing.Due, whose)
			}
		}
		hosts = lists.Filter(hosts, func(name string) bool { return jobs[name].undos != nil })
		requests := dispatch.BatchEqual(hosts, route, func(name string) broker.Request { return r.request(jobs[name]) })
		release := r.res.Shared.takeTurn(jobs)
		results := r.res.Do(ctx, requests...)
		release()
		for name, result := range results {
			if failure := r.finishJob(name, jobs[name].undos, result, whose); failure != nil {
				problems[name] = failure
			} else if result.Failure == nil && result.Standing != nil {
				standings[name].Due = result.Standing.Due
				// The record keeps no destroy_command, so only the withdrawal learns that one is blocked.
				if !r.res.RunsOnce {
					standings[name].Blocked = result.Standing.Blocked
				}
			}
		}
		hosts = problems.Passed(hosts)
	}
	return problems
}

// nextJob picks the newest undo that is this runner's to do, and those after it that the same job can do.
func (r *Runner) nextJob(host string, due []schemas.Undo, whose scope) (next job) {
	for _, undo := range due {
		own, key := undo.Resource.ID == r.res.Self.ID, hostKey{host, undo.Thing}
		inScope := own || whose == allThings || whose == freedThings && !r.res.Shared.isOthers(host, undo)
		if r.tries[key] >= maxTries || !inScope || r.res.Plan.Demand(undo.Name, undo.Resource.ID, !own || !r.res.Private.Guessed).On(host) {
			continue
		}
		spec, err := r.specOf(host, undo)
		if err != nil {
			r.tries[key] = maxTries
			if undo.Step.Spec != nil {
				r.leave(host, schemas.DescribeThing(undo.Thing), err.Error())
			}
			continue
		}
		if merger, merges := next.spec.(schemas.Merger); merges {
			if spec, merges = merger.Merge(spec); !merges {
				break
			}
		} else if next.spec != nil {
			break
		}
		r.tries[key]++
		r.res.Shared.running.Store(key, true)
		next = job{append(next.undos, undo), spec}
	}
	return next
}

func (r *Runner) specOf(host string, undo schemas.Undo) (schemas.Spec, error) {
	if undo.Step.Spec == nil {
		for _, name := range []string{host, ""} {
			if command, known := r.res.Shared.commands.Load(hostKey{name, undo.Resource.ID}); known {
				return command.(schemas.Spec), nil
			}
		}
		return nil, fmt.Errorf("only the resource %s knows its destroy_command", undo.Resource.ID)
	}
	spec, err := catalog.DecodeUndo(undo.Step)
	if err != nil {
		return nil, err
	}
	if completer, completes := r.res.Model.Spec().(schemas.Completer); completes {
		spec = completer.Complete(spec)
	}
	return spec, nil
}

// request is named for the resource that is undone. It has its timeout, if that has dropped a host in this apply.
func (r *Runner) request(j job) broker.Request {
	resource, timeout := r.res.Self, r.res.Timeout()
	resource.Peers = nil
	for _, undo := range j.undos {
		resource.Undoes = append(resource.Undoes, undo.Thing)
	}
	if owners, known := r.res.Shared.timeouts.Load(j.undos[0].Resource.ID); known {
		timeout = owners.(time.Duration)
	}
	purpose := r.res.Purpose()
	if owner := j.undos[0].Resource.ID; owner != resource.ID {
		stored, _ := r.res.Shared.purposes.LoadOrStore(owner, schemas.Purpose{ResourceID: owner, OneHost: purpose.OneHost})
		purpose = stored.(schemas.Purpose)
	}
	return broker.Request{Action: schemas.Converge, Spec: j.spec, Resource: &resource, Purpose: purpose, Timeout: timeout}
}

// finishJob returns the failure that ends the undos on a host, if this is one.
func (r *Runner) finishJob(host string, undos []schemas.Undo, result broker.Result, whose scope) *schemas.Failure {
	owner, failure, standing := undos[0].Resource, result.Failure, result.Standing
	for _, undo := range undos {
		r.res.Shared.running.Delete(hostKey{host, undo.Thing})
		if failure != nil || standing == nil {
			r.tries[hostKey{host, undo.Thing}] = maxTries
		}
	}
	own := slices.ContainsFunc(undos, func(undo schemas.Undo) bool { return undo.Resource.ID == r.res.Self.ID })
	switch {
	case failure == nil && standing == nil:
		return errOldWorker
	case failure == nil && standing.Fault != nil:
		r.leave(host, owner.Key, standing.Fault.Message)
	case failure == nil:
		r.leave(host, owner.Key, standing.Left...)
	case own || failure.Code.ShutsOut() || failure.Code == schemas.CodeCanceled:
		return failure
	case whose == allThings:
		return schemas.Failf(failure.Code, "the undo of %s: %s", owner.Label(), failure.Message).WithDetail(failure.Detail)
	default:
		r.leave(host, owner.Key, failure.Message)
	}
	return nil
}

// Leave notes why something of the resource stays in place on a host.
func (r *Runner) Leave(host string, reasons ...string) { r.leave(host, r.res.Self.Key, reasons...) }

// leave keeps the reason that sorts first, so that the warning does not depend on the order of the jobs.
func (r *Runner) leave(host, thing string, reasons ...string) {
	for _, reason := range reasons {
		if r.left[thing] == nil {
			r.left[thing] = report.Failures{}
		}
		message := "left in place: " + reason
		if earlier := r.left[thing][host]; earlier == nil || message < earlier.Message {
			r.left[thing].Note(host, message)
		}
	}
}

// successors is how the rest of the plan wants the resource's main thing.
func (r *Runner) successors() planned.Demand {
	if declarations := r.res.Model.Declarations(); len(declarations) > 0 {
		return r.res.Plan.Demand(declarations[0].PlannedName(), r.res.Self.ID, true)
	}
	return planned.Demand{}
}

// Warnings ends a run. It names all that stays in place, but for what waits only for the rest of this apply.
func (r *Runner) Warnings() (diagnostics diag.Diagnostics) {
	plan, successors := r.res.Plan, r.successors()
	for name, standing := range r.standings {
		if successors.ByCreate(name) {
			continue
		}
		for _, blocked := range standing.Blocked {
			other := blocked.For
			if !plan.Drops(other.ID, name) && (blocked.Run != r.res.RunID || plan.Intent(other.ID) != "") {
				r.Leave(name, fmt.Sprintf("%s still needs %s, which goes with that", other, schemas.DescribeThing(blocked.Thing)))
				break
			}
		}
	}
	for _, thing := range lists.Keys(r.left) {
		diagnostics.Append(r.left[thing].Warnings(thing, "`tfsystem managed HOST` lists what the host's record has.")...)
	}
	return diagnostics
}
