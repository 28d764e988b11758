package lifecycle

import (
	"context"

	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// findUnchanged finds the hosts that a rollout would drain for nothing.
func (a *apply) findUnchanged(ctx context.Context, hosts []string) (unchanged []string) {
	if a.rollout == nil && !a.isDeferred() {
		return nil
	}
	awaited := a.awaitedHosts()
	mayBe := func(name string) bool {
		host, v := a.Host(name), a.visits[name]
		// The drift of a host that is behind is from a configuration that never reached it.
		return !host.Releasing && !awaited[name] && !host.Drained && (len(host.Observed.Drift) == 0 || v.behind && !a.needsSecretRepair(name))
	}
	unchanged = lists.Filter(hosts, func(name string) bool { return mayBe(name) && a.visits[name].group.need == Nothing })
	asked := lists.Without(hosts, unchanged)
	if !a.isDeferred() { // Otherwise the stamps of all are needed.
		asked = lists.Filter(asked, mayBe)
	}
	for name, result := range a.send(ctx, asked, schemas.Observe, a.specToForesee) {
		host, v, standing := a.Host(name), a.visits[name], result.Standing
		if a.isDeferred() && result.Failure != nil && result.Failure.Code.ShutsOut() {
			a.failures[name] = result.Failure
		}
		if result.Failure != nil || standing == nil {
			continue
		}
		if v.recordedStamp = standing.Stamp; a.isDeferred() && host.IsNew() {
			host.SetMachine(result.Target, result.Machine)
		}
		note := hoststate.NoteIn(standing)
		host.Drained = host.Drained || standing.Drained || note.Drained
		// A host that is new to the resource goes through all steps, unless an earlier create has taken it through them.
		known := !v.isNew || standing.Known || note.Memo != nil
		mustAct := (a.RunsOnce || schemas.IsForced(v.group.spec)) && !standing.Acted
		if a.RollsOut != nil || a.condition(v.group) != nil {
			known, mustAct = true, false
		}
		if (known || a.isDeferred()) && mayBe(name) && len(result.Drift) == 0 && !mustAct {
			unchanged = append(unchanged, name)
		}
	}
	return unchanged
}

// condition is nil for a deferred resource, since the changes that come before it may alter the answer.
func (a *apply) condition(g *specGroup) schemas.Spec {
	if conditional, is := g.spec.(schemas.Conditional); is && !a.isDeferred() {
		return conditional.Condition()
	}
	return nil
}

// specToForesee finds drift if the group's own spec would change a host, as far as that can be seen.
func (a *apply) specToForesee(g *specGroup) schemas.Spec {
	switch condition := a.condition(g); {
	case condition != nil:
		return condition
	case a.RunsOnce || g.need == Nothing:
		return schemas.Record{}
	}
	return g.spec
}
