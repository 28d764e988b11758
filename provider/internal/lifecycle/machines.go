package lifecycle

import (
	"context"
	"sync"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
)

// machine is what tells whether two names lead to the same.
type machine struct {
	schemas.Machine
	// running differs between clones, which may share a host key. It is empty if the host did not say.
	running, instanceID string
	answered            bool
}

func (m machine) is(other machine) bool {
	switch {
	case m.running != "" && other.running != "":
		return m.running == other.running
	case m.HostKey == "" || m.HostKey != other.HostKey || m.instanceID != "" && other.instanceID != "" && m.instanceID != other.instanceID:
		return false
	}
	// One that has stopped answering under its old name has moved, as to another port.
	return m.Address == other.Address || !m.answered || !other.answered
}

// identify asks hosts which machines they are. It needs no rights.
func (r reach) identify(ctx context.Context, hosts []string, route func(string) broker.Recipient) (map[string]machine, results) {
	all := r.session.do(ctx, r.request(schemas.Observe, schemas.Record{Op: schemas.Identify}, hosts, func(name string) broker.Recipient {
		recipient := route(name)
		recipient.Target.Sudo = false
		return recipient
	}))
	machines := map[string]machine{}
	for name, result := range all {
		if result.Failure == nil {
			state, _ := fromJSON[schemas.RecordState](result.Before) // Without it, the host key decides.
			machines[name] = machine{result.Machine, state.Machine, result.Target.InstanceID, true}
		}
	}
	return machines, all
}

// identifyKnown is identify for hosts of the ledger. One that does not answer is the machine that last did.
func (i *instance) identifyKnown(ctx context.Context, hosts []string) map[string]machine {
	machines, _ := i.identify(ctx, keep(hosts, func(name string) bool { return !i.ledger.Hosts[name].Sight.Silent() }), i.toSameMachine)
	for _, name := range hosts {
		if route := i.ledger.Hosts[name].Route; !machines[name].answered {
			machines[name] = machine{Machine: route.Machine, instanceID: route.InstanceID}
		}
	}
	return machines
}

// newcomers has the machines behind the names that other resources are about to use, asked once for all resources.
type newcomers struct {
	mu     sync.Mutex
	byName map[string]machine
}

func (n *newcomers) identify(ctx context.Context, r reach, hosts []string) (machines []machine) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.byName == nil {
		n.byName = map[string]machine{}
	}
	unasked := keep(hosts, func(name string) bool {
		_, asked := n.byName[name]
		return !asked && r.session.settings.Host(name).Certainty == settings.Known
	})
	found, _ := r.identify(ctx, unasked, r.recipient)
	for _, name := range unasked {
		n.byName[name] = found[name]
	}
	for _, name := range hosts {
		machines = append(machines, n.byName[name])
	}
	return machines
}

// staysOnMachine reports whether a resource with host is certainly still for the machine that it was for.
func (i *instance) staysOnMachine(ctx context.Context, prior *instance) bool {
	was, is := prior.values.text("host"), i.values.text("host")
	if was == is || i.isFleet() || prior.isFleet() {
		return true
	}
	if host := i.ledger.Hosts[was]; host == nil || host.Trace == hoststate.Untouched || !i.values["host"].IsKnown() {
		return false
	}
	return prior.identifyKnown(ctx, []string{was})[was].is(i.session.newcomers.identify(ctx, i.reach, []string{is})[0])
}
