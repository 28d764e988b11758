package lifecycle

import (
	"context"
	"maps"
	"slices"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// moves are the hosts on which an update changes the name, or the account whose record has the resource. All is by the present name.
type moves struct {
	// renamed has the former name. unidentified says that there may be more, since a new name did not answer.
	renamed      map[string]string
	unidentified bool
	// formerRoutes lead to the former records, and carried is what those had. On carriedOver, the new record now has it.
	formerRoutes map[string]broker.Recipient
	carried      map[string][]schemas.Declaration
	carriedOver  []string
}

// findRenamed finds the machines that stay in the resource under another name. It also learns which machines are at addresses that have changed.
func (a *apply) findRenamed(ctx context.Context) {
	leaving := lists.Filter(a.diff.Leaving(), func(name string) bool {
		return a.Settings.Reaches(name) && (!a.Host(name).IsNew() || a.Host(name).Record == hoststate.Unsure)
	})
	leavingKeys := lists.Set(lists.Map(leaving, func(name string) string { return a.Host(name).Route.Machine.HostKey }))
	visited := lists.Set(a.toVisit())
	candidates := lists.Filter(a.diff.Members, func(name string) bool {
		host := a.Host(name)
		mayBeRenamed := len(leaving) > 0 && (host.IsNew() || leavingKeys[host.Route.Machine.HostKey])
		return visited[name] && a.Moved(name) || mayBeRenamed && (visited[name] || !host.IsNew() && !host.Unreachable())
	})
	machines, all := a.Identify(ctx, candidates, a.ToBootingMember)
	for name, result := range all {
		switch {
		case result.Failure == nil:
			a.Host(name).SetMachine(result.Target, result.Machine)
		case visited[name]:
			a.failures[name] = result.Failure
			a.unidentified = a.unidentified || len(leaving) > 0 && (!a.IsFleet() || slices.Contains(a.diff.Added, name))
		}
	}
	if len(machines) == 0 {
		return
	}
	for old, was := range a.IdentifyKnown(ctx, leaving) {
		at := slices.IndexFunc(candidates, func(name string) bool { return machines[name].Answered && was.Is(machines[name]) })
		if at < 0 {
			continue
		}
		name := candidates[at]
		if host := a.Host(name); host.IsNew() {
			host.RenameFrom(a.Host(old))
			a.formerRoutes[name] = a.ToSameMachine(old)
		} else {
			name = "\x00" + old // The member has its own results, and may outlive several names.
		}
		a.renamed[name] = old
	}
}

// carryOver reads what the former records have of the resource.
func (a *apply) carryOver(ctx context.Context, hosts []string) {
	for _, name := range hosts {
		if _, renamed := a.formerRoutes[name]; !renamed && a.ChangesAccount(name) {
			a.formerRoutes[name] = a.ToSameMachine(name)
		}
	}
	all := a.onFormerRecords(ctx, slices.Collect(maps.Keys(a.formerRoutes)), schemas.Record{Op: schemas.Export})
	for name, former := range a.formerRoutes {
		if result := all[former.Target.Host]; result.Failure == nil && result.Standing != nil { // Otherwise a destroy leaves the things, and says so.
			a.carried[name] = result.Standing.Exported
		}
	}
}

// onFormerRecords returns its results under the hosts' former names.
func (a *apply) onFormerRecords(ctx context.Context, hosts []string, spec schemas.Record) dispatch.Results {
	return a.OnRecord(ctx, spec, a.self, hosts, func(name string) broker.Recipient { return a.formerRoutes[name] })
}
