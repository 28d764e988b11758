package lifecycle

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
)

func (a *application) converge(ctx context.Context, hosts []string) {
	errandOf := map[string]*errand{}
	for _, e := range a.errands(Apply, hosts, a.stamps) {
		for _, name := range e.hosts {
			errandOf[name] = e
		}
	}
	hosts = a.sift(ctx, hosts, errandOf)
	attachment, err := a.upload(ctx, gather(hosts, errandOf))
	if err != nil {
		a.failures.blame(hosts, schemas.AsFailure(err))
		return
	}
	if attachment != nil {
		defer a.discard(context.WithoutCancel(ctx), attachment)
	}
	maps.Copy(a.failures, a.rollout.run(ctx, operation{
		name: "apply", route: a.toBootingMember,
		change: func(batch []string) failures { return a.change(ctx, batch, errandOf, attachment) },
		excused: func(name string, failure *schemas.Failure) bool {
			return a.skipsSilent() && isUnreachable(name, failure)
		},
	}, hosts))
}

// gather narrows errands to some hosts, and to those that have something to send.
func gather(hosts []string, errandOf map[string]*errand) (all []*errand) {
	narrowed := map[*errand]*errand{}
	for _, name := range hosts {
		e := errandOf[name]
		if e == nil || e.need == Nothing {
			continue
		}
		if narrowed[e] == nil {
			narrowed[e] = &errand{on: e.on, spec: e.spec, need: e.need}
			all = append(all, narrowed[e])
		}
		narrowed[e].hosts = append(narrowed[e].hosts, name)
	}
	return all
}

// sift settles the hosts that a rollout would drain for nothing, and returns the rest.
func (a *application) sift(ctx context.Context, hosts []string, errandOf map[string]*errand) []string {
	if a.rollout == nil {
		return hosts
	}
	settled := map[string]bool{}
	// A new host, or one that has drifted, may have been left halfway by an apply that was killed.
	candidates := keep(hosts, func(name string) bool {
		host, e := a.ledger.Hosts[name], errandOf[name]
		if settled[name] = e.need == Nothing && !host.Drained; settled[name] {
			host.Owed = ""
		}
		return e.need == IfDifferent && !schemas.IsForced(e.spec) && host.Memo != nil && !host.Drained && len(host.Drift) == 0
	})
	for name, result := range a.session.do(ctx, a.requests(schemas.Observe, gather(candidates, errandOf), a.toBootingMember)...) {
		settled[name] = result.Failure == nil && len(result.Drift) == 0 && a.noteResult(errandOf[name], result) == nil
	}
	return keep(hosts, func(name string) bool { return !settled[name] })
}

func (a *application) change(ctx context.Context, hosts []string, errandOf map[string]*errand, attachment *schemas.Attachment) failures {
	requests := a.requests(schemas.Converge, gather(hosts, errandOf), a.toBootingMember)
	for n := range requests {
		requests[n].Attachment = attachment
	}
	if !a.RunsOnce {
		a.session.guard.beginConverge(a.identity(), hosts)
	}
	all := a.session.do(ctx, requests...)
	if !a.RunsOnce {
		a.session.guard.endConverge(a.identity(), all)
	}
	problems := failures{}
	for _, name := range hosts {
		host := a.ledger.Hosts[name]
		result, sent := all[name]
		if !sent {
			host.Owed = ""
			continue
		}
		// Drift that is gone unaided may be the work of an apply that was killed before it could say so.
		changedUnseen := a.isFleet() && len(host.Drift) > 0 && result.Failure == nil
		if failure := a.noteResult(errandOf[name], result); failure != nil {
			problems[name] = failure
		}
		if changedUnseen || mayHaveChanged(result) {
			host.Stamp, a.ledger.Generation = a.generation, a.generation
		}
	}
	return problems
}

func (a *application) noteResult(e *errand, result broker.Result) *schemas.Failure {
	name := result.Target.Host
	host, on, failure := a.ledger.Hosts[name], e.on, result.Failure
	if host.meet(result.Target, result.Machine); host.Memo == nil {
		on.Memo = nil
	}
	if result.Before != nil {
		memo, err := a.subject.remember(on, e.spec, result)
		if err == nil {
			host.Memo = memo
		} else if failure == nil {
			failure = schemas.AsFailure(err)
		}
	}
	if failure == nil {
		host.Owed, host.Drift = "", nil
		a.states[name] = finalState(result)
	}
	return failure
}

// mayHaveChanged errs towards yes: a needless restart is better than a missed one.
func mayHaveChanged(result broker.Result) bool {
	if result.Failure == nil {
		return result.Status == schemas.Changed
	}
	inDoubt := []schemas.Code{schemas.CodeLost, schemas.CodeUnknown, schemas.CodeTimeout, schemas.CodeCanceled}
	return result.After != nil || slices.Contains(inDoubt, result.Failure.Code)
}

// loadContent reads what the kind keeps on this machine.
func (a *application) loadContent() (err error) {
	if uploader, ok := a.subject.model().(Uploader); ok && len(a.due) > 0 {
		a.openContent, err = uploader.Load(a.session.settings.DataDir)
	}
	return err
}

// upload stores content too large for a spec, unless every host has it already.
func (a *application) upload(ctx context.Context, errands []*errand) (*schemas.Attachment, error) {
	if a.openContent == nil {
		return nil, nil
	}
	needed := false
	for _, result := range a.session.do(ctx, a.requests(schemas.Observe, errands, a.toBootingMember)...) {
		needed = a.subject.model().(Uploader).NeedsUpload(result.Drift, result.Before) || needed
	}
	if !needed {
		return nil, nil
	}
	client, err := a.session.client()
	if err != nil {
		return nil, err
	}
	var content io.ReadCloser
	if content, err = a.openContent(); err != nil {
		return nil, err
	}
	defer content.Close()
	attachment, err := client.Upload(ctx, content)
	if err != nil {
		return nil, fmt.Errorf("cannot put the content in the queue: %w", err)
	}
	return attachment, nil
}

func (a *application) discard(ctx context.Context, attachment *schemas.Attachment) {
	if client, err := a.session.client(); err == nil {
		_ = client.Discard(ctx, attachment) // The broker sweeps up what is left.
	}
}
