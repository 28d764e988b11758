package lifecycle

import (
	"context"
	"fmt"
	"maps"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func (a *application) converge(ctx context.Context, hosts []string) {
	a.carryOver(ctx, hosts)
	for _, name := range hosts {
		a.arriving[name] = a.ledger.Hosts[name].Arriving()
	}
	for _, e := range a.errands(Apply, hosts, a.stamps) {
		for _, name := range e.hosts {
			a.errandOf[name] = e
		}
	}
	if err := a.upload(ctx, hosts); err != nil {
		a.failures.blame(hosts, schemas.AsFailure(err))
		return
	}
	if a.attachment != nil {
		defer a.discard(context.WithoutCancel(ctx))
	}
	quiet := a.sift(ctx, a.failures.spare(hosts))
	paced := kinds.Without(a.failures.spare(hosts), quiet)
	maps.Copy(a.failures, a.change(ctx, quiet))
	maps.Copy(a.failures, a.rollout.run(ctx, operation{
		name: "apply", route: a.toBootingMember,
		change: func(batch []string) failures { return a.change(ctx, batch) },
		mark:   func(batch []string, op schemas.RecordOp) failures { return a.mark(ctx, batch, op) },
		excused: func(name string, failure *schemas.Failure) bool {
			return a.skipsSilent() && isUnreachable(name, failure)
		},
	}, paced))
	a.atFormerRoutes(ctx, a.movedRecords, schemas.Record{Op: schemas.Forget, ID: a.ledger.ID}) // What stays there only keeps things.
	a.sweep.report(a.standings)
}

// resourceOn is what a host's record is told with a job.
func (a *application) resourceOn(name string) schemas.Resource {
	host, r := a.ledger.Hosts[name], a.own
	r.Arriving, r.Occasion = a.arriving[name], a.subject.occasion(a.errandOf[name].on)
	if r.Inherits = a.carried[name]; host.Inherited != nil && a.prior != nil {
		r.Inherits = a.inherits(host)
		// Release 0.1.0 kept no digest. The refresh has compared the content with the state.
		r.WroteContent = len(host.Sight.Drift) == 0 && host.Stamp > 0
	}
	return r
}

// jobsFor has one request for each set of hosts that get the same.
func (a *application) jobsFor(hosts []string, action schemas.Action, specOf func(*errand) schemas.Spec) []broker.Request {
	type likeness struct {
		errand                    *errand
		arriving, drifted, wrote  bool
		inherited, carriedOverFor string
	}
	var requests []broker.Request
	alike := map[likeness]int{}
	for _, name := range hosts {
		host := a.ledger.Hosts[name]
		looks := likeness{a.errandOf[name], a.arriving[name], len(host.Sight.Drift) > 0, host.Stamp > 0, string(host.Inherited), ""}
		if a.carried[name] != nil {
			looks.carriedOverFor = name
		}
		if _, known := alike[looks]; !known {
			alike[looks] = len(requests)
			requests = append(requests, broker.Request{
				Action: action, Spec: specOf(looks.errand), Resource: new(a.resourceOn(name)), Timeout: a.timeout(), Attachment: a.attachment,
			})
		}
		requests[alike[looks]].Recipients = append(requests[alike[looks]].Recipients, a.toBootingMember(name))
	}
	return requests
}

// sift finds the hosts that a rollout would drain for nothing.
func (a *application) sift(ctx context.Context, hosts []string) (quiet []string) {
	if a.rollout == nil || len(a.released) > 0 {
		return nil
	}
	hosts = keep(hosts, func(name string) bool {
		return !a.ledger.Hosts[name].Drained && len(a.ledger.Hosts[name].Sight.Drift) == 0
	})
	quiet = keep(hosts, func(name string) bool { return a.errandOf[name].need == Nothing })
	for name, result := range a.session.do(ctx, a.jobsFor(kinds.Without(hosts, quiet), schemas.Observe, func(e *errand) schemas.Spec {
		if a.RunsOnce {
			return schemas.Record{}
		}
		return e.spec
	})...) {
		standing, e := result.Standing, a.errandOf[name]
		if result.Failure != nil || standing == nil {
			continue
		}
		// A host that is new to the resource goes through all steps, unless an earlier create has taken it through them.
		note := noteIn(standing)
		done := !a.arriving[name] || standing.Known || note.Memo != nil
		prompted := a.RunsOnce || schemas.IsForced(e.spec)
		a.ledger.Hosts[name].Drained = standing.Drained || note.Drained
		if done && !a.ledger.Hosts[name].Drained && len(result.Drift) == 0 && (!prompted || standing.Acted) {
			quiet = append(quiet, name)
		}
	}
	return quiet
}

// mark tells the hosts' records of a rollout's beginning or end.
func (a *application) mark(ctx context.Context, hosts []string, op schemas.RecordOp) failures {
	all := a.session.do(ctx, a.jobsFor(hosts, schemas.Converge, func(*errand) schemas.Spec { return schemas.Record{Op: op} })...)
	for name, result := range all {
		a.noteRecord(name, result, false)
	}
	return all.failures()
}

func (a *application) change(ctx context.Context, hosts []string) failures {
	// A command that is not to run needs no job, unless the host's record has yet to hear of it.
	sent := keep(hosts, func(name string) bool {
		host := a.ledger.Hosts[name]
		return a.errandOf[name].need != Nothing || host.Trace != hoststate.Recorded || a.reenters[name] || a.carried[name] != nil
	})
	requests := a.jobsFor(sent, schemas.Converge, func(e *errand) schemas.Spec {
		if e.need == Nothing {
			return schemas.Record{Op: schemas.Enter}
		}
		return a.sparing(e)
	})
	for _, request := range requests {
		if _, onlyEnters := request.Spec.(schemas.Record); onlyEnters {
			request.Resource.Inherits = a.declarations()
		}
	}
	problems := failures{}
	for name, result := range a.session.do(ctx, requests...) {
		if failure := a.noteResult(name, result); failure != nil {
			problems[name] = failure
		}
	}
	maps.Copy(problems, a.sweep.undo(ctx, problems.spare(sent), a.standings, freedThings))
	for _, name := range problems.spare(hosts) {
		a.ledger.Hosts[name].Succeed()
	}
	return problems
}

// sparing keeps an update from taking away, even for a moment, what the same plan gives to another resource.
func (a *application) sparing(e *errand) schemas.Spec {
	sparer, spares := e.spec.(schemas.Sparer)
	if !spares {
		return e.spec
	}
	spared := sparer.Sparing(func(thing string) bool {
		claim := a.plan.ClaimOn(thing, a.ledger.ID, true)
		return len(keep(e.hosts, claim.On)) == len(e.hosts)
	})
	if spared == nil {
		return e.spec
	}
	return spared
}

// noteRecord takes in what a job has done to the host's record.
func (a *application) noteRecord(name string, result broker.Result, changed bool) {
	host, standing := a.ledger.Hosts[name], result.Standing
	if host.Meet(result.Target, result.Machine) {
		a.errandOf[name] = &errand{on: a.errandOf[name].on, spec: a.errandOf[name].spec, need: a.errandOf[name].need}
		a.errandOf[name].on.Memo = nil
	}
	recorded := standing != nil && standing.Fault == nil && standing.Known
	// Until a job has succeeded with another account, the former one's record has the resource.
	settles := recorded && (result.Failure == nil || !host.InRecord())
	if host.Changed(standing, changed); settles {
		host.Route.Sudo, host.Route.Entry = result.Target.Sudo, a.entryOf(name)
		a.lineages[name] = standing.Lineage
	}
	if changed && (!recorded || result.Failure != nil && result.Failure.Code.InDoubt()) {
		host.Stamp = max(host.Stamp, a.own.Generation)
	}
	a.ledger.Generation = max(a.ledger.Generation, host.Stamp)
}

func (a *application) noteResult(name string, result broker.Result) *schemas.Failure {
	a.noteRecord(name, result, mayHaveChanged(result))
	host, e, failure, standing := a.ledger.Hosts[name], a.errandOf[name], result.Failure, result.Standing
	if result.Before != nil && e.need != Nothing {
		memo, err := a.subject.remember(e.on, e.spec, result)
		if err == nil {
			host.Memo = memo
		} else if failure == nil {
			failure = schemas.AsFailure(err)
		}
	}
	if standing != nil {
		a.remark(name, result)
	}
	if failure != nil {
		return failure
	}
	note := noteIn(standing)
	switch {
	case e.need == Nothing:
	case standing == nil || !standing.Acted || !a.RunsOnce:
		a.states[name] = finalState(result)
	case note.State != nil:
		a.states[name] = note.State
	default:
		a.skipped = append(a.skipped, name)
	}
	if standing != nil && standing.Fault == nil {
		if host.Inherited, a.standings[name] = note.Memo, standing; standing.New && a.carried[name] != nil {
			a.movedRecords = append(a.movedRecords, name)
		}
	}
	return nil
}

// remark warns of what a change has overwritten or left, and of a record that it could not use.
func (a *application) remark(name string, result broker.Result) {
	standing := result.Standing
	switch {
	case len(standing.Unkept) > 0:
		a.remarks.remark(name, fmt.Sprintf("overwrote %s without a copy, since a host keeps at most 64 MiB of a file and 256 MiB in all", fileList(standing.Unkept)))
	case len(standing.Kept) > 0:
		a.remarks.remark(name, fmt.Sprintf("overwrote %s, and kept the old content on the host for 30 days; tfsystem restore HOST PATH puts it back", fileList(standing.Kept)))
	case standing.Fault != nil && result.Status == schemas.Changed && !a.RunsOnce:
		a.remarks.remark(name, "a destroy will leave it in place: "+standing.Fault.Message)
	}
	for _, reason := range standing.Left {
		a.sweep.leave(name, reason)
	}
}

func fileList(files []string) string {
	if len(files) == 1 {
		return files[0]
	}
	return fmt.Sprintf("%s and %d more", files[0], len(files)-1)
}

// mayHaveChanged errs towards yes: a needless restart is better than a missed one.
func mayHaveChanged(result broker.Result) bool {
	if result.Failure == nil {
		return result.Status == schemas.Changed
	}
	return result.After != nil || result.Failure.Code.InDoubt()
}
