package lifecycle

import (
	"context"
	"fmt"
	"io"
	"slices"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
)

func (a *application) converge(ctx context.Context, hosts []string) {
	var errands []*errand
	for _, e := range a.errands(Apply, hosts, a.stamps) {
		if e.need != Nothing {
			errands = append(errands, e)
			continue
		}
		for _, name := range e.hosts {
			a.ledger.Hosts[name].Owed = ""
		}
	}
	requests := a.requests(schemas.Converge, errands, a.toBootingMember)
	attachment, err := a.upload(ctx, errands)
	if err != nil {
		for _, name := range hosts {
			a.failures[name] = schemas.AsFailure(err)
		}
		return
	}
	if attachment != nil {
		defer a.discard(context.WithoutCancel(ctx), attachment)
		for n := range requests {
			requests[n].Attachment = attachment
		}
	}
	if !a.RunsOnce {
		a.session.guard.beginConverge(a.identity(), hosts)
	}
	all := a.session.do(ctx, requests...)
	if !a.RunsOnce {
		a.session.guard.endConverge(a.identity(), all)
	}
	generation := a.ledger.Generation + 1
	for _, e := range errands {
		for _, name := range e.hosts {
			if a.noteResult(e, all[name]); mayHaveChanged(all[name]) {
				a.ledger.Hosts[name].Stamp, a.ledger.Generation = generation, generation
			}
		}
	}
}

func (a *application) noteResult(e *errand, result broker.Result) {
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
	if failure != nil {
		a.failures[name] = failure
		return
	}
	host.Owed, host.Drift = "", nil
	a.states[name] = finalState(result)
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
		needed = needed || a.subject.model().(Uploader).NeedsUpload(result.Drift)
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
