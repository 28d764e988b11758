package lifecycle

import (
	"context"
	"encoding/json"
	"maps"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/tfsdk"
	"github.com/hashicorp/terraform-plugin-go/tftypes"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
)

// instance is one resource during one call from Terraform: its plan or its state, and its ledger.
type instance struct {
	*kind
	reach
	subject subject
	ledger  *ledger
	// unset is On.Unset. A state has none.
	unset map[string]bool
}

func (m *managed) decode(ctx context.Context, v values, l *ledger) (*instance, diag.Diagnostics) {
	i := &instance{kind: m.kind, reach: reach{m.session, v}, subject: m.newSubject(), ledger: l}
	return i, tfsdk.State{Schema: m.own, Raw: v.object(m.ownType)}.Get(ctx, i.subject.model())
}

// load decodes a resource that exists.
func (m *managed) load(ctx context.Context, state tftypes.Value, private privateState) (*instance, diag.Diagnostics) {
	i, diagnostics := m.decode(ctx, valuesOf(state), nil)
	if diagnostics.HasError() {
		return nil, diagnostics
	}
	var err error
	if i.ledger, err = loadLedger(ctx, private, i.subject); err != nil {
		return nil, failed(err)
	}
	if i.ledger != nil {
		return i, nil
	}
	// Terraform withholds the private state of a tainted resource.
	members, err := i.members()
	if err != nil {
		return nil, failed(err)
	}
	i.ledger = newLedger()
	for _, name := range members {
		i.enter(name).Memo = json.RawMessage("{}")
	}
	return i, nil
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

// identity is the same for resources that manage the same thing.
func (i *instance) identity() string {
	identity := i.Name + "\x00" + i.thing()
	if identified, ok := i.subject.model().(Identified); ok {
		identity += "\x00" + identified.Identity()
	}
	return identity
}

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

// enter gives a host a blank record.
func (i *instance) enter(name string) *record {
	target := i.session.settings.Host(name).Target
	i.ledger.Hosts[name] = &record{Address: target.Address, InstanceID: target.InstanceID}
	return i.ledger.Hosts[name]
}

// toMember leads to where the name points now. The machine there must keep its key, unless it has a new instance id.
func (i *instance) toMember(name string) broker.Recipient {
	recipient := i.recipient(name)
	if host := i.ledger.Hosts[name]; recipient.Target.InstanceID == "" || recipient.Target.InstanceID == host.InstanceID {
		recipient.Target.Known = host.Machine
	}
	return recipient
}

// toBootingMember is toMember for a change, which may follow hard on the machine's creation.
func (i *instance) toBootingMember(name string) broker.Recipient {
	recipient := i.toMember(name)
	recipient.Target.AwaitBoot = !i.skipsSilent()
	return recipient
}

// toSameMachine leads to the machine that answered last, and to no other.
func (i *instance) toSameMachine(name string) broker.Recipient {
	recipient, host := i.recipient(name), i.ledger.Hosts[name]
	if host.Machine.HostKey != "" {
		target := &recipient.Target
		target.Known, target.KnownOnly, target.Address, target.InstanceID = host.Machine, true, host.Address, host.InstanceID
	}
	return recipient
}

func (i *instance) ping(ctx context.Context, hosts []string, route func(string) broker.Recipient) results {
	return i.session.do(ctx, i.request(schemas.Observe, schemas.Ping{}, hosts, route))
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
			Purpose: purpose, Fleet: i.isFleet(), Salt: i.ledger.Salt, OnDestroy: i.values.text("on_destroy"), Unset: i.unset,
			Variant: variants.of(name), Memo: host.Memo, Drift: host.Drift,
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

func (i *instance) requests(action schemas.Action, errands []*errand, route func(string) broker.Recipient) []broker.Request {
	requests := make([]broker.Request, len(errands))
	for n, e := range errands {
		requests[n] = i.request(action, e.spec, e.hosts, route)
	}
	return requests
}
