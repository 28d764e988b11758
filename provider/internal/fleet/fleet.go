// Package fleet is the hosts of one resource: which come and go, how each is reached, and the attribute that shows them.
// A resource with host is a fleet of one.
package fleet

import (
	"context"
	"slices"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/dispatch"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/privatestate"
	"terraform.local/tfsystem/provider/internal/revision"
	"terraform.local/tfsystem/provider/internal/tfvalue"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// Fleet joins what a resource's attributes say of its hosts to what its private state remembers of them.
type Fleet struct {
	dispatch.Block
	Private *privatestate.State
}

// Host is nil for a name that the private state does not have.
func (f *Fleet) Host(name string) *hoststate.Host { return f.Private.Hosts[name] }

// Add gives a host a blank state.
func (f *Fleet) Add(name string) *hoststate.Host {
	f.Private.Hosts[name] = hoststate.New(f.Settings.Host(name).Target)
	return f.Host(name)
}

// Moved reports whether the inventory has another address or instance id for a host than when it last answered.
func (f *Fleet) Moved(name string) bool {
	return f.Host(name).Route.Moved(f.Settings.Host(name).Target)
}

// Replaced reports whether it has another instance id, and so is another machine.
func (f *Fleet) Replaced(name string) bool {
	return f.Host(name).Route.Replaced(f.Settings.Host(name).Target)
}

// ChangesAccount reports whether sudo has changed, so that a host has the resource in the record of another account.
func (f *Fleet) ChangesAccount(name string) bool {
	host := f.Host(name)
	return host.Record == hoststate.Recorded && host.Route.Sudo != f.To(name).Target.Sudo
}

// SelectorsTag changes with the hosts and groups as written, but not with their order.
func (f *Fleet) SelectorsTag() string { return revision.SelectorsTag(f.Selectors()) }

// SetRevision sets that attribute from the private state.
func (f *Fleet) SetRevision() {
	f.Values.SetText("revision", revision.Of(f.Private, f.Selectors(), tfvalue.As[bool](f.Values["deferred"])))
}

// OnDestroy is Keep, Remove or empty.
func (f *Fleet) OnDestroy() string { return f.Values.Text("on_destroy") }

// The values of on_destroy.
const (
	Keep   = "keep"
	Remove = "remove"
)

// KeepsDropped reports whether a host that leaves is left as it is.
func (f *Fleet) KeepsDropped() bool { return f.Settings.KeepDropped || f.OnDestroy() == Keep }

// Diff is how the members differ from the hosts in the private state. Plan and apply work it out alike.
type Diff struct {
	Members []string
	// Added and Dropped join and leave with this change.
	Added, Dropped []string
	// Pending left earlier, and can now be undone or forgotten.
	Pending []string
}

// Leaving are the hosts that the apply has to undo.
func (d *Diff) Leaving() []string { return slices.Concat(d.Dropped, d.Pending) }

// Diff needs none of the kind's own attributes.
func (f *Fleet) Diff(members []string) *Diff {
	d, isMember := &Diff{Members: members}, lists.Set(members)
	for _, name := range members {
		if host := f.Host(name); host == nil || host.HasLeft() {
			d.Added = append(d.Added, name)
		}
	}
	for _, name := range lists.Keys(f.Private.Hosts) {
		switch host := f.Host(name); {
		case isMember[name]:
		case !host.HasLeft():
			d.Dropped = append(d.Dropped, name)
		case !f.Settings.Reaches(name):
		case host.Phase == hoststate.Dropped && (host.Observed.Problem == nil || f.Settings.ForgetDropped || f.KeepsDropped()):
			d.Pending = append(d.Pending, name)
		}
	}
	return d
}

// ToMember leads to where the name points now. The machine there must keep its key, unless it has a new instance id.
func (f *Fleet) ToMember(name string) broker.Recipient {
	recipient, route := f.To(name), f.Host(name).Route
	if recipient.Target.InstanceID == "" || recipient.Target.InstanceID == route.InstanceID {
		recipient.Target.Known = route.Machine
	}
	return recipient
}

// ToBootingMember is ToMember for a change, which may come just after the machine was created.
func (f *Fleet) ToBootingMember(name string) broker.Recipient {
	recipient := f.ToMember(name)
	recipient.Target.AwaitBoot = !f.SkipsUnreachable()
	return recipient
}

// ToRefresh does not look up the bare name of a host that has left the inventory. Only the plan knows whether it is still a member.
func (f *Fleet) ToRefresh(name string) broker.Recipient {
	if f.Host(name).Route.Address != "" && !f.Settings.Host(name).Listed {
		return f.ToSameMachine(name)
	}
	return f.ToMember(name)
}

// ToSameMachine leads to the machine that answered last, and to no other; and there to the account whose record has the resource.
func (f *Fleet) ToSameMachine(name string) broker.Recipient {
	recipient, host := f.To(name), f.Host(name)
	target, route := &recipient.Target, host.Route
	if route.Machine.HostKey != "" {
		target.Known, target.KnownOnly = route.Machine, true
	}
	if route.Machine.HostKey != "" || target.Address == "" {
		target.Address, target.InstanceID = route.Address, route.InstanceID
	}
	if host.InRecord() {
		target.Sudo = route.Sudo
	}
	if entry := route.Entry; entry != nil && !f.Settings.Host(name).Listed {
		access := *recipient.Access
		access.SSH.User, access.SSH.Jump = entry.User, entry.Jump
		if entry.KeyFile != "" {
			access.SSH.PrivateKey, access.SSH.PrivateKeyFile = "", entry.KeyFile
		}
		target.Pool, recipient.Access = entry.Pool, &access
	}
	return recipient
}

// RememberLogin keeps what ToSameMachine needs once the host has left the inventory.
func (f *Fleet) RememberLogin(name string, sudo bool) {
	route, now, defaults := &f.Host(name).Route, f.Settings.Host(name), f.Settings.Defaults()
	route.Sudo, route.Entry = sudo, nil
	if now.Access != defaults.Access || now.Target.Pool != defaults.Target.Pool {
		ssh := now.Access.SSH
		route.Entry = &hoststate.Entry{Pool: now.Target.Pool, User: ssh.User, KeyFile: ssh.PrivateKeyFile, Jump: ssh.Jump}
	}
}

// IdentifyKnown is Identify for hosts of the private state. One that does not answer is the machine that last did.
func (f *Fleet) IdentifyKnown(ctx context.Context, hosts []string) map[string]dispatch.Machine {
	machines, _ := f.Identify(ctx, lists.Filter(hosts, func(name string) bool { return !f.Host(name).Unreachable() }), f.ToSameMachine)
	for _, name := range hosts {
		if route := f.Host(name).Route; !machines[name].Answered {
			machines[name] = dispatch.Machine{Machine: route.Machine, InstanceID: route.InstanceID}
		}
	}
	return machines
}

// StaysOnMachine reports whether a resource with host is certainly still for the machine that it was for.
func (f *Fleet) StaysOnMachine(ctx context.Context, prior *Fleet) bool {
	was, is := prior.SingleHost(), f.SingleHost()
	if was == is || f.IsFleet() || prior.IsFleet() {
		return true
	}
	if host := f.Host(was); host == nil || host.Record == hoststate.Untouched || !f.Values["host"].IsKnown() {
		return false
	}
	return prior.IdentifyKnown(ctx, []string{was})[was].Is(f.IdentifyNew(ctx, []string{is})[0])
}

// FollowMoved takes the new address of each host that is still the same machine there.
func (f *Fleet) FollowMoved(ctx context.Context, hosts []string) {
	// A host that has left the inventory has no new address.
	moved := lists.Filter(hosts, func(name string) bool { return f.Settings.Host(name).Target.Address != "" && f.Moved(name) })
	for name, result := range f.DoBookkeeping(ctx, f.Request(schemas.Observe, kinds.Ping{}, moved, f.ToMember)) {
		if host := f.Host(name); result.Failure == nil && result.Machine.HostKey == host.Route.Machine.HostKey {
			host.SetMachine(result.Target, result.Machine)
		}
	}
}
