package lifecycle

import (
	"cmp"
	"context"
	"maps"
	"time"

	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/wait"
)

// Awaiter is a Model whose converge is sent only when a host is ready for it.
// Each look is a job of its own, so that the waiting takes nothing from the jobs that will end it.
type Awaiter interface {
	// Awaited is observed until it finds no drift. The timeout is for a resource that sets none.
	Awaited() (probe schemas.Spec, timeout time.Duration)
}

const (
	// The pause between two looks grows from the first to the longest.
	firstLookPause, longestLookPause = 100 * time.Millisecond, 2 * time.Second
	// lastLookTime is what a look gets even when the time is up.
	lastLookTime = 5 * time.Second
)

// await returns when each host is ready, or has failed to be.
func (a *apply) await(ctx context.Context, hosts []string) report.Failures {
	problems := report.Failures{}
	awaiter, is := a.model.unerased().(Awaiter)
	if !is {
		return problems
	}
	probe, timeout := awaiter.Awaited()
	timeout = cmp.Or(a.Timeout(), timeout)
	deadline, lastSeen := time.Now().Add(timeout), map[string]string{}
	waiting := lists.Filter(hosts, func(name string) bool { return a.visits[name].group.need != Nothing })
	// The last round begins after the deadline, so that a slow host cannot use up the time of the others.
	for pause, left := firstLookPause, timeout; len(waiting) > 0 && left > 0; pause = min(pause*3/2, longestLookPause) {
		left = time.Until(deadline)
		request := a.Request(schemas.Observe, probe, waiting, a.ToBootingMember)
		request.Timeout = max(left, lastLookTime)
		all := a.Do(ctx, request)
		maps.Copy(problems, all.Failures())
		timedOut := problems.TakeCode(schemas.CodeTimeout)
		waiting = lists.Filter(waiting, func(name string) bool {
			lastSeen[name] = cmp.Or(schemas.JoinDrift(all[name].Drift, ", "), lastSeen[name])
			return timedOut[name] != nil || len(all[name].Drift) > 0
		})
		if len(waiting) > 0 && !wait.Sleep(ctx, min(pause, time.Until(deadline))) {
			problems.SetAll(waiting, schemas.AsFailure(ctx.Err()))
			return problems
		}
	}
	for _, name := range waiting {
		problems[name] = schemas.Failf(schemas.CodeTimeout, "not ready after %v: %s; raise timeout if it needs longer", timeout, cmp.Or(lastSeen[name], "no answer"))
	}
	return problems
}
