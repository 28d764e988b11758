package lifecycle

import (
	"context"
	"maps"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// instance is one resource during one call from Terraform: its plan or its state, and its ledger.
type instance struct {
	*kind
	reach
	subject subject
	ledger  *ledger
	// recovered says that the ledger did not come from Terraform.
	recovered bool
	// unset is On.Unset. A state has none.
	unset map[string]bool
	// plan is what else the apply does. It is nil outside one, and if that is not known.
	plan *planned.View
}

func (m *managed) decode(ctx context.Context, v values, l *ledger) (*instance, diag.Diagnostics) {
	i := &instance{kind: m.kind, reach: reach{m.session, v}, subject: m.newSubject(), ledger: l}
	return i, tfsdk.State{Schema: m.own, Raw: v.object(m.ownType)}.Get(ctx, i.subject.model())
}

// Upgrader is a Model whose attributes an earlier release filled in otherwise.
type Upgrader interface{ Upgrade() (changed bool) }

// load decodes a resource that exists.
func (m *managed) load(ctx context.Context, state tftypes.Value, private privateState) (*instance, diag.Diagnostics) {
	i, diagnostics := m.decode(ctx, valuesOf(state), nil)
	if upgrader, is := i.subject.model().(Upgrader); is && !diagnostics.HasError() && upgrader.Upgrade() {
		diagnostics = i.absorb(ctx)
	}
	if diagnostics.HasError() {
		return nil, diagnostics
	}
	var err error
	if i.ledger, err = loadLedger(ctx, private, i.subject); err != nil {
		return nil, failed(err)
	}
	if i.ledger == nil {
		i.ledger, _ = decodeLedger(m.session.plans.HeldPrivate(i.heldAs()), i.subject) // Without it, a guess will do.
		i.recovered = true
	}
	if i.ledger == nil {
		if err := i.guessLedger(); err != nil {
			return nil, failed(err)
		}
	}
	return i, nil
}

// heldAs names a resource for planned.Log.HoldPrivate, and the state in which an apply has left it.
func (i *instance) heldAs() (resource, version string) {
	revision := i.values.text("revision")
	return i.Name + " " + origin(revision), revision
}

func (i *instance) holdLedger() {
	if private, err := i.ledger.encode(); err == nil {
		resource, version := i.heldAs()
		i.session.plans.HoldPrivate(resource, version, private)
	}
}

func (i *instance) releaseLedger() {
	if resource, _ := i.heldAs(); !i.recovered {
		i.session.plans.ReleasePrivate(resource)
	}
}

// absorb copies what the model changed into the values.
func (i *instance) absorb(ctx context.Context) diag.Diagnostics {
	own := tfsdk.State{Schema: i.own, Raw: tftypes.NewValue(i.ownType, nil)}
	diagnostics := own.Set(ctx, i.subject.model())
	maps.Copy(i.values, valuesOf(own.Raw))
	return diagnostics
}

func (i *instance) object() tftypes.Value { return i.values.object(i.wholeType) }

// thing names the resource in messages.
func (i *instance) thing() string { return i.subject.key().ValueString() }

func (i *instance) setID() {
	key := i.subject.key()
	switch {
	case key.IsUnknown() || !i.values["host"].IsKnown():
		i.values.setUnknown("id")
	case i.isFleet():
		i.values.setText("id", key.ValueString())
	default:
		i.values.setText("id", i.values.text("host")+":"+key.ValueString())
	}
}

// enter gives a host a blank state.
func (i *instance) enter(name string) *hoststate.Host {
	i.ledger.Hosts[name] = hoststate.New(i.session.settings.Host(name).Target)
	return i.ledger.Hosts[name]
}

// toMember leads to where the name points now. The machine there must keep its key, unless it has a new instance id.
func (i *instance) toMember(name string) broker.Recipient {
	recipient := i.recipient(name)
	if host := i.ledger.Hosts[name]; recipient.Target.InstanceID == "" || recipient.Target.InstanceID == host.Route.InstanceID {
		recipient.Target.Known = host.Route.Machine
	}
	return recipient
}

// toBootingMember is toMember for a change, which may follow hard on the machine's creation.
func (i *instance) toBootingMember(name string) broker.Recipient {
	recipient := i.toMember(name)
	recipient.Target.AwaitBoot = !i.skipsSilent()
	return recipient
}

// toSameMachine leads to the machine that answered last, and to no other; and there to the account whose record has the resource.
func (i *instance) toSameMachine(name string) broker.Recipient {
	recipient, host := i.recipient(name), i.ledger.Hosts[name]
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
	if entry := route.Entry; entry != nil && !i.session.settings.Host(name).Listed {
		access := *recipient.Access
		access.SSH.User, access.SSH.Jump = entry.User, entry.Jump
		if entry.KeyFile != "" {
			access.SSH.PrivateKey, access.SSH.PrivateKeyFile = "", entry.KeyFile
		}
		target.Pool, recipient.Access = entry.Pool, &access
	}
	return recipient
}

// entryOf is what to remember of a host's entry in the inventory, or nil if that adds nothing to the provider's settings.
func (i *instance) entryOf(name string) *hoststate.Entry {
	host, usual := i.session.settings.Host(name), i.session.settings.Usual()
	if host.Access == usual.Access && host.Target.Pool == usual.Target.Pool {
		return nil
	}
	ssh := host.Access.SSH
	return &hoststate.Entry{Pool: host.Target.Pool, User: ssh.User, KeyFile: ssh.PrivateKeyFile, Jump: ssh.Jump}
}

func (i *instance) ping(ctx context.Context, hosts []string, route func(string) broker.Recipient) results {
	return i.session.do(ctx, i.request(schemas.Observe, kinds.Ping{}, hosts, route))
}

// errand is one spec, and the hosts that want it.
type errand struct {
	on    situation
	spec  schemas.Spec
	need  Need
	hosts []string
}

// errands asks the model once for each set of hosts that look alike to it.
func (i *instance) errands(purpose Purpose, hosts []string, stamps func(host string) []string) (all []*errand) {
	type appearance struct{ variant, rest string }
	alike, variants := map[appearance]*errand{}, i.variants()
	for _, name := range hosts {
		host := i.ledger.Hosts[name]
		on := situation{
			Purpose: purpose, Fleet: i.isFleet(), Salt: i.ledger.ID, Unset: i.unset,
			Variant: variants.of(name), Memo: host.Memo, Drift: host.Sight.Drift,
		}
		if stamps != nil {
			on.Stamps = stamps(name)
		}
		looks := appearance{variants[name], string(on.Memo) + "\x00" + strings.Join(on.Stamps, "\n") + "\x00" + strings.Join(on.Drift, "\n")}
		if alike[looks] == nil {
			spec, need := i.subject.want(on)
			alike[looks] = &errand{on: on, spec: spec, need: need}
			all = append(all, alike[looks])
		}
		alike[looks].hosts = append(alike[looks].hosts, name)
	}
	return all
}

func (i *instance) observations(errands []*errand, route func(string) broker.Recipient) []broker.Request {
	requests := make([]broker.Request, len(errands))
	for n, e := range errands {
		requests[n] = i.request(schemas.Observe, e.spec, e.hosts, route)
	}
	return requests
}
