package lifecycle

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/provider/internal/fleet"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/provider/internal/revision"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// Terraform ends the apply of a deferred resource before it begins that of the rollout. So the resource only looks at its hosts,
// promises a stamp to those that would change, and leaves its apply in the session for the rollout to finish. Its state cannot be
// written by then. Each host's record therefore gets a receipt, which the next refresh takes into the state.

// deferral is an apply that waits for its rollout.
type deferral struct {
	*apply
	// waiting are the hosts that it has yet to change.
	waiting []string
	claim   sync.Once
}

func (i *instance) isDeferred() bool { return tfvalue.As[bool](i.Values["deferred"]) }

// deferralOf is nil unless the resource of a revision has been applied by this process.
func (s *Session) deferralOf(value string) *deferral {
	stored, _ := s.deferrals.Load(revision.Origin(value))
	d, _ := stored.(*deferral)
	return d
}

// checkDeferral refuses the settings under which a part of a change would not wait.
func (i *instance) checkDeferral() diag.Diagnostics {
	switch {
	case i.RollsOut != nil:
		return i.checkChanges()
	case i.isDeferred() && i.Values["rollout"].IsKnown() && !i.Values["rollout"].IsNull():
		return report.Invalid("deferred", errors.New("conflicts with rollout; the system_rollout that lists the resource sets the pace"))
	case i.Values["deferred"].IsKnown() && !i.isDeferred() && slices.ContainsFunc(slices.Concat(i.model.Triggers()...), revision.IsDeferred):
		return report.Errorf("%s: it is triggered by a deferred resource, and would act before that has changed; "+
			"defer it too, or use the revision of the system_rollout", i.key())
	}
	return nil
}

// refuseReplacement is for a deferred resource. Terraform would destroy it on all hosts before the rollout begins.
func (i *instance) refuseReplacement() diag.Diagnostics {
	undoes := func(host *hoststate.Host) bool {
		_, hasCommand := i.UndoCommand(host)
		return host.Record != hoststate.Untouched && (hasCommand || host.Undo == hoststate.Undoable || i.OnDestroy() == fleet.Remove)
	}
	if !i.isDeferred() || i.OnDestroy() == fleet.Keep || !slices.ContainsFunc(slices.Collect(maps.Values(i.Private.Hosts)), undoes) {
		return nil
	}
	return diag.Diagnostics{diag.NewErrorDiagnostic(
		report.Printable(i.key()+": it is deferred, and a replacement would undo it on all hosts before the rollout"),
		`Add the new thing as a resource of its own, and remove this one after the rollout. To leave the old thing in place, first apply on_destroy = "keep".`)}
}

// checkListed comes before anything is changed. A plan does not show which revisions a rollout lists, only how many of them change.
func (a *apply) checkListed() diag.Diagnostics {
	if !a.isDeferred() {
		return nil
	}
	switch deferred, listed := a.plan.Deferrals(); {
	case a.plan == nil:
		return diag.Diagnostics{diag.NewWarningDiagnostic(report.Printable(a.key()+": it is deferred, and changes only if a system_rollout lists it"),
			"That could not be checked, since the plan was made without this .terraform folder. The next plan shows what is left.")}
	case listed == 0:
		return report.Errorf("%s: it is deferred, and no system_rollout of this apply lists it; add its revision to changes", a.key())
	case deferred > listed:
		return report.Errorf("%s: %d deferred resources change, and only %d are listed by a system_rollout; add the revision of each to changes",
			a.key(), deferred, listed)
	}
	return nil
}

// postpone promises the change to hosts. The stamp is the one that their records will count, so that the revision holds.
func (a *apply) postpone(hosts []string) {
	for _, name := range hosts {
		a.self.Generation = max(a.self.Generation, a.visits[name].recordedStamp+1)
	}
	for _, name := range hosts {
		a.Host(name).Promise(a.self.Generation)
		a.Private.Generation = a.self.Generation
		if a.RunsOnce {
			a.states[name] = []byte("{}") // What it prints comes too late for the state.
		}
	}
	a.postponed = hosts
}

// handOver follows the storing of the state.
func (a *apply) handOver() {
	if a.isDeferred() {
		a.session.deferrals.Store(a.Private.Lineage(), &deferral{apply: a, waiting: a.postponed})
	}
}

// deliver makes the change on those of a batch that wait for it.
func (d *deferral) deliver(ctx context.Context, batch []string) report.Failures {
	inBatch := lists.Set(batch)
	hosts := lists.Filter(d.waiting, func(name string) bool { return inBatch[name] })
	problems := d.failures.Take(func(name string, _ *schemas.Failure) bool { return inBatch[name] })
	maps.Copy(problems, d.change(ctx, problems.Passed(hosts)))
	byMemo := map[string][]string{}
	for _, name := range problems.Passed(hosts) {
		if host := d.Host(name); host.Record == hoststate.Recorded {
			byMemo[string(host.Memo)] = append(byMemo[string(host.Memo)], name)
		}
	}
	for memo, alike := range byMemo {
		receipt := schemas.Record{Op: schemas.Acknowledge, Receipt: &schemas.Receipt{Stamp: d.self.Generation, Memo: []byte(memo)}}
		maps.Copy(problems, d.OnRecord(ctx, receipt, d.self, alike, d.ToMember).Failures())
	}
	for name, failure := range problems {
		if failure.Code != schemas.CodeUnreachable && failure.Code != schemas.CodeQueue {
			problems[name] = schemas.Failf(failure.Code, "%s: %s", d.self.Label(), failure.Message).WithDetail(failure.Detail)
		}
	}
	return problems
}

// readReceipts learns which hosts the rollout has reached. The refresh that follows meets any failure again.
func (i *instance) readReceipts(ctx context.Context, members []string) {
	promised := lists.Filter(members, func(name string) bool { return i.Host(name).Promised > 0 })
	self := schemas.Resource{ResourceName: schemas.ResourceName{ID: i.Private.ID}}
	for name, result := range i.OnRecord(ctx, schemas.Record{}, self, promised, i.ToRefresh) {
		host, standing := i.Host(name), result.Standing
		if result.Failure != nil || standing == nil || !standing.Known {
			continue
		}
		i.RememberLogin(name, result.Target.Sudo)
		host.AfterChange(standing, true)
		if receipt := standing.Receipt; receipt != nil && receipt.Stamp == host.Promised && i.model.checkMemo(receipt.Memo) == nil {
			host.Receive(receipt.Memo)
		}
	}
}
