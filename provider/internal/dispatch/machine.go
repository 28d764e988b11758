package dispatch

import (
	"context"
	"sync"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/settings"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// Machine is what tells whether two names lead to the same computer.
type Machine struct {
	schemas.Machine
	InstanceID string
	// Answered is false for a machine that is only remembered.
	Answered bool
	// running differs between clones, which may share a host key. It is empty if the host did not say.
	running string
}

// Is reports whether the two are certainly the same.
func (m Machine) Is(other Machine) bool {
	switch {
	case m.running != "" && other.running != "":
		return m.running == other.running
	case m.HostKey == "" || m.HostKey != other.HostKey || m.InstanceID != "" && other.InstanceID != "" && m.InstanceID != other.InstanceID:
		return false
	}
	// One that has stopped answering under its old name has moved, as to another port.
	return m.Address == other.Address || !m.Answered || !other.Answered
}

// Identify asks hosts which machines they are. It needs no sudo.
func (b Block) Identify(ctx context.Context, hosts []string, route Route) (map[string]Machine, Results) {
	all := b.Observe(ctx, schemas.Record{Op: schemas.Identify}, hosts, route.WithSudo(false))
	machines := map[string]Machine{}
	for name, result := range all {
		if result.Failure == nil {
			state, _ := Decode[schemas.RecordState](result.Before) // Without it, the host key decides.
			machines[name] = Machine{Machine: result.Machine, InstanceID: result.Target.InstanceID, Answered: true, running: state.Machine}
		}
	}
	return machines, all
}

// WithSudo leads to the same host, as root or as the login's own account.
func (route Route) WithSudo(sudo bool) Route {
	return func(name string) broker.Recipient {
		recipient := route(name)
		recipient.Target.Sudo = sudo
		return recipient
	}
}

type machineCache struct {
	sync.Mutex
	byName map[string]Machine
}

// IdentifyNew is Identify for names that a resource is about to use. Each is asked once in a session.
func (b Block) IdentifyNew(ctx context.Context, hosts []string) (machines []Machine) {
	cache := &b.machines
	cache.Lock()
	defer cache.Unlock()
	unasked := lists.Filter(hosts, func(name string) bool {
		_, asked := cache.byName[name]
		return !asked && b.Settings.Host(name).Certainty == settings.Known
	})
	found, _ := b.Identify(ctx, unasked, b.To)
	for _, name := range unasked {
		cache.byName[name] = found[name]
	}
	for _, name := range hosts {
		machines = append(machines, cache.byName[name])
	}
	return machines
}
