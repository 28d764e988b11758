package lifecycle

import (
	"cmp"
	"context"
	"maps"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/rollout"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/wait"
)

// converge sends the apply's jobs.
func (a *apply) converge(ctx context.Context, hosts []string) {
	a.carryOver(ctx, hosts)
	for _, g := range a.specGroups(Apply, hosts, a.stamps) {
		ofRenamed := g
		if restater, is := g.spec.(schemas.Restater); is && g.need == Nothing {
			ofRenamed = new(*g)
			ofRenamed.restated = restater.AsDone()
		}
		for _, name := range g.hosts {
			v := a.visits[name]
			v.group, v.isNew = g, a.Host(name).IsNew()
			if a.renamed[name] != "" {
				v.group = ofRenamed
			}
		}
	}
	if a.isDeferred() {
		unchanged := a.findUnchanged(ctx, hosts)
		a.postpone(lists.Without(a.failures.Passed(hosts), unchanged))
		maps.Copy(a.failures, a.change(ctx, unchanged))
		a.conclude(ctx)
		return
	}
	defer a.upload(ctx, hosts)()
	change, endChanges := a.beginChanges(ctx)
	defer endChanges()
	op := rollout.Operation{
		Name: "apply", Route: a.ToBootingMember, Change: change,
		Mark: func(batch []string, op schemas.RecordOp) report.Failures { return a.mark(ctx, batch, op) },
	}
	if a.SkipsUnreachable() {
		op.Excused = []schemas.Code{schemas.CodeUnreachable}
	}
	hosts = a.failures.Passed(hosts)
	unchanged := a.findUnchanged(ctx, hosts)
	maps.Copy(a.failures, a.change(ctx, unchanged))
	maps.Copy(a.failures, a.rollout.Run(ctx, op, lists.Without(hosts, unchanged)))
	a.conclude(ctx)
}

func (a *apply) conclude(ctx context.Context) {
	a.onFormerRecords(ctx, a.carriedOver, schemas.Record{Op: schemas.Forget, ID: a.Private.ID}) // If it fails, things are only kept longer.
	a.carriedOver = nil
	a.diagnostics.Append(a.undos.Warnings()...)
}

// upload puts in the queue what the hosts lack, until discard is called.
func (a *apply) upload(ctx context.Context, hosts []string) (discard func()) {
	if a.needsUpload(ctx, hosts) {
		var err error
		if a.attachment, discard, err = a.Upload(ctx, a.openContent); err == nil {
			return discard
		}
		a.failures.SetAll(hosts, schemas.AsFailure(err))
	}
	return func() {}
}

// needsUpload reports whether there is content too large for a spec, and some host lacks it.
func (a *apply) needsUpload(ctx context.Context, hosts []string) (needed bool) {
	if a.openContent == nil {
		return false
	}
	all := a.send(ctx, hosts, schemas.Observe, func(g *specGroup) schemas.Spec { return g.spec })
	for _, result := range all {
		needed = a.model.NeedsUpload(result.Drift, result.Before) || needed
	}
	maps.Copy(a.failures, all.Failures().TakeCode(schemas.CodeUnreachable)) // Nobody waits for those twice.
	return needed
}

// send runs the jobs that come before and after the change itself.
func (a *apply) send(ctx context.Context, hosts []string, action schemas.Action, specOf func(*specGroup) schemas.Spec) dispatch.Results {
	return a.DoBookkeeping(ctx, a.requests(hosts, action, specOf)...)
}

// requests has one for each set of hosts that get the same job.
func (a *apply) requests(hosts []string, action schemas.Action, specOf func(*specGroup) schemas.Spec) []broker.Request {
	type jobKey struct {
		group                   *specGroup
		isNew, drifted, changed bool
		legacyMemo, carriedFor  string
	}
	keyOf := func(name string) jobKey {
		host, v := a.Host(name), a.visits[name]
		key := jobKey{v.group, v.isNew, len(host.Observed.Drift) > 0, host.Stamp > 0, string(host.LegacyMemo), ""}
		if a.carried[name] != nil {
			key.carriedFor = name
		}
		return key
	}
	return dispatch.Batch(hosts, a.ToBootingMember, keyOf, func(name string) broker.Request {
		spec := specOf(a.visits[name].group)
		return broker.Request{Action: action, Spec: spec, Resource: a.selfOn(name, spec), Purpose: a.Purpose(), Timeout: a.Timeout(), Attachment: a.attachment}
	})
}

// selfOn is what a host's record is told with a job.
func (a *apply) selfOn(name string, spec schemas.Spec) *schemas.Resource {
	host, v, self := a.Host(name), a.visits[name], a.self
	self.Arriving, self.Occasion, self.Inherits = v.isNew, a.model.occasion(v.group.on), a.carried[name]
	self.Probe = a.probe(v.group)
	if host.LegacyMemo != nil && a.prior != nil {
		self.Inherits = a.priorApplied.LegacyDeclarations(host)
		// Release 0.1.0 kept no digest. The refresh has compared the content with the state.
		self.WroteContent = len(host.Observed.Drift) == 0 && host.Stamp > 0
	}
	if record, is := spec.(schemas.Record); is && record.Op == schemas.Enter {
		self.Inherits = a.Declarations()
	}
	return &self
}

// probe is what the next refresh will most likely ask. It leaves out large content, which a survey might hash in vain.
func (a *apply) probe(g *specGroup) *schemas.Probe {
	on := g.on
	on.Purpose, on.Unset, on.Stamps, on.Drift = Refresh, nil, nil, nil
	switch spec, need := a.model.toSpec(on); {
	case a.openContent != nil:
		return nil
	case a.model.Check(nil) != nil: // Only the resource itself may run a user's command.
		return nil
	case need == Nothing:
		return schemas.ProbeOf(schemas.Record{})
	default:
		return schemas.ProbeOf(spec)
	}
}

// mark tells the hosts' records of a rollout's beginning or end.
func (a *apply) mark(ctx context.Context, hosts []string, op schemas.RecordOp) report.Failures {
	all := a.send(ctx, hosts, schemas.Converge, func(*specGroup) schemas.Spec { return schemas.Record{Op: op} })
	for name, result := range all {
		a.noteRecord(name, result, false)
	}
	return all.Failures()
}

// change converges hosts, and undoes there what the resource has released.
func (a *apply) change(ctx context.Context, hosts []string) report.Failures {
	// A command that is not to run needs no job, unless the host's record or the history has yet to learn of it.
	sent := lists.Filter(hosts, func(name string) bool {
		v := a.visits[name]
		return v.group.need != Nothing || v.group.restated != nil || a.Host(name).Record != hoststate.Recorded || v.reenters || a.carried[name] != nil
	})
	problems := a.await(ctx, sent)
	retries, delay := a.model.Retries()
	for trying := problems.Passed(sent); ; retries-- {
		a.Follow(ctx, a.requests(trying, schemas.Converge, a.specToConverge), func(result broker.Result) {
			delete(problems, result.Target.Host)
			if failure := a.noteResult(result.Target.Host, result); failure != nil {
				problems[result.Target.Host] = failure
			}
		})
		trying = lists.Filter(trying, func(name string) bool { return problems[name] != nil && problems[name].Code == schemas.CodeExit })
		if retries == 0 || len(trying) == 0 || !wait.Sleep(ctx, delay) {
			break
		}
	}
	maps.Copy(problems, a.undos.Run(ctx, problems.Passed(sent)))
	for _, name := range problems.Passed(hosts) {
		a.Host(name).Succeed()
	}
	return problems
}

// specToConverge keeps an update from taking away, even for a moment, what the same plan gives to another resource.
func (a *apply) specToConverge(g *specGroup) schemas.Spec {
	if g.need == Nothing {
		return cmp.Or[schemas.Spec](g.restated, schemas.Record{Op: schemas.Enter})
	}
	if sparer, is := g.spec.(schemas.Sparer); is {
		wantedOnAll := func(thing string) bool {
			return len(lists.Filter(g.hosts, a.plan.Demand(thing, a.Private.ID, true).On)) == len(g.hosts)
		}
		if spared := sparer.Sparing(wantedOnAll); spared != nil {
			return spared
		}
	}
	return g.spec
}

// noteRecord takes in what a job has done to the host's record.
func (a *apply) noteRecord(name string, result broker.Result, changed bool) {
	host, v, standing := a.Host(name), a.visits[name], result.Standing
	if isNew := host.SetMachine(result.Target, result.Machine); isNew {
		v.group = &specGroup{on: v.group.on, spec: v.group.spec, need: v.group.need}
		v.group.on.Memo = nil
	}
	recorded := standing != nil && standing.Fault == nil && standing.Known
	// Until a job has succeeded with another account, the former one's record has the resource.
	if recorded && (result.Failure == nil || !host.InRecord()) {
		a.RememberLogin(name, result.Target.Sudo)
		a.lineages[name] = standing.Lineage
	}
	host.AfterChange(standing, changed)
	if changed && a.mayAlterFacts() {
		a.session.templates.Forget(name)
	}
	if changed && (!recorded || result.Failure != nil && result.Failure.Code.InDoubt()) {
		host.Stamp = max(host.Stamp, a.self.Generation)
	}
	a.Private.Generation = max(a.Private.Generation, host.Stamp)
}

func (a *apply) noteResult(name string, result broker.Result) *schemas.Failure {
	a.noteRecord(name, result, mayHaveChanged(result))
	host, g, failure, standing := a.Host(name), a.visits[name].group, result.Failure, result.Standing
	if result.Before != nil && g.need != Nothing {
		memo, err := a.model.remember(g.on, g.spec, result)
		if err == nil {
			host.Memo = memo
		} else if failure == nil {
			failure = schemas.AsFailure(err)
		}
	}
	if standing != nil {
		a.warn(name, result)
	}
	if failure != nil {
		return failure
	}
	note, ranBefore := hoststate.NoteIn(standing), a.RunsOnce && standing != nil && standing.Acted
	switch {
	case g.need == Nothing:
	case ranBefore && note.State != nil:
		a.states[name] = note.State
	case ranBefore:
		a.skipped = append(a.skipped, name)
	case result.After != nil:
		a.states[name] = result.After
	default:
		a.states[name] = result.Before
	}
	if standing != nil && standing.Fault == nil {
		host.LegacyMemo = note.Memo
		a.undos.SetStanding(name, standing)
		if standing.New && a.carried[name] != nil {
			a.carriedOver = append(a.carriedOver, name)
		}
	}
	return nil
}

// warn tells of what a change has overwritten or left, and of a record that it could not use.
func (a *apply) warn(name string, result broker.Result) {
	standing := result.Standing
	switch {
	case len(standing.Unkept) > 0:
		a.warnings.Note(name, "overwrote "+lists.Abbreviate(standing.Unkept, ", ", 1)+" without a copy, since a host keeps at most 64 MiB of a file and 256 MiB in all")
	case len(standing.Kept) > 0:
		a.warnings.Note(name, "overwrote "+lists.Abbreviate(standing.Kept, ", ", 1)+", and kept the old content on the host for 30 days; tfsystem restore HOST PATH puts it back")
	case standing.Fault != nil && result.Status == schemas.Changed && !a.RunsOnce:
		a.warnings.Note(name, "a destroy will leave it in place: "+standing.Fault.Message)
	}
	a.undos.Leave(name, standing.Left...)
}

// mayHaveChanged errs towards yes: a needless restart is better than a missed one.
func mayHaveChanged(result broker.Result) bool {
	if result.Failure == nil {
		return result.Status == schemas.Changed
	}
	return result.After != nil || result.Failure.Code.InDoubt()
}
