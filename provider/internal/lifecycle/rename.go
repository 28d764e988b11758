package lifecycle

import (
	"context"
	"maps"
	"slices"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/schemas"
)

// handOver finds the machines that stay in the resource under another name. It learns too which ones stand behind the names that have moved.
func (a *application) handOver(ctx context.Context) {
	leaving := keep(slices.Concat(a.dropped, a.pending), func(name string) bool {
		return !a.ledger.Hosts[name].Arriving() || a.ledger.Hosts[name].Trace == hoststate.Unsure
	})
	keys := map[string]bool{}
	for _, name := range leaving {
		keys[a.ledger.Hosts[name].Route.Machine.HostKey] = true
	}
	visited := setOf(a.toVisit())
	unsure := keep(a.members, func(name string) bool {
		host := a.ledger.Hosts[name]
		mayBeRenamed := len(leaving) > 0 && (host.Arriving() || keys[host.Route.Machine.HostKey])
		return visited[name] && host.Route.Moved(a.session.settings.Host(name).Target) || mayBeRenamed && (visited[name] || !host.Arriving() && !host.Sight.Silent())
	})
	machines, all := a.identify(ctx, unsure, a.toBootingMember)
	for name, result := range all {
		switch {
		case result.Failure == nil:
			a.ledger.Hosts[name].Meet(result.Target, result.Machine)
		case visited[name]:
			a.failures[name] = result.Failure
			a.unidentified = a.unidentified || len(leaving) > 0 && (!a.isFleet() || slices.Contains(a.added, name))
		}
	}
	if len(machines) == 0 {
		return
	}
	for old, was := range a.identifyKnown(ctx, leaving) {
		at := slices.IndexFunc(unsure, func(name string) bool { return machines[name].answered && was.is(machines[name]) })
		if at < 0 {
			continue
		}
		name := unsure[at]
		if heir := a.ledger.Hosts[name]; heir.Arriving() {
			heir.Succeeds(a.ledger.Hosts[old])
			a.formerRoutes[name] = a.toSameMachine(old)
		} else {
			name = "\x00" + old // It has its own results, and may outlive several names.
		}
		a.renamed[name] = old
	}
}

// carryOver reads what another account's record has of the resource, on the hosts where that has changed.
func (a *application) carryOver(ctx context.Context, hosts []string) {
	for _, name := range hosts {
		host := a.ledger.Hosts[name]
		if _, renamed := a.formerRoutes[name]; !renamed && host.Trace == hoststate.Recorded && host.Route.Sudo != a.recipient(name).Target.Sudo {
			a.formerRoutes[name] = a.toSameMachine(name)
		}
	}
	for name, result := range a.atFormerRoutes(ctx, slices.Collect(maps.Keys(a.formerRoutes)), schemas.Record{Op: schemas.Export}) {
		if result.Failure == nil && result.Standing != nil { // Otherwise a destroy leaves the things, and says so.
			a.carried[name] = result.Standing.Exported
		}
	}
}

// atFormerRoutes returns its results under the hosts' present names.
func (a *application) atFormerRoutes(ctx context.Context, hosts []string, spec schemas.Record) results {
	byFormer := map[string]string{}
	for _, name := range hosts {
		byFormer[a.formerRoutes[name].Target.Host] = name
	}
	route := func(former string) broker.Recipient { return a.formerRoutes[byFormer[former]] }
	all := results{}
	for former, result := range a.tell(ctx, slices.Collect(maps.Keys(byFormer)), route, func(string) (schemas.Record, schemas.Resource) { return spec, a.own }) {
		all[byFormer[former]] = result
	}
	return all
}
