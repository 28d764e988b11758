package lifecycle

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/schemas"
)

// Terraform gives a destroy what its plan adds to the private state, under these keys.
const (
	// planKey has the run that planned it.
	planKey = "plan"
	// successorKey has the create that follows. A resource that is tainted gets nothing else.
	successorKey = "successor"
)

// successor is what a create will declare. Without Selectors, that is not known.
type successor struct {
	Selectors []string `json:"selectors,omitempty"`
	Things    []string `json:"things,omitempty"`
}

func setPrivate(ctx context.Context, private privateState, key string, value any) diag.Diagnostics {
	encoded, _ := json.Marshal(value) // Text always encodes.
	return private.SetKey(ctx, key, encoded)
}

func getPrivate[T any](ctx context.Context, private privateState, key string) T {
	encoded, _ := private.GetKey(ctx, key) // The key is valid.
	value, _ := fromJSON[T](encoded)       // Without it, the destroy leaves more.
	return value
}

// announceChange tells the apply of a resource that stays, or is created if prior is nil. replaces is as in planned.Resource.
func (i *instance) announceChange(ctx context.Context, prior *instance, replaces string, private privateState) diag.Diagnostics {
	r := planned.Resource{Kind: i.Name, Replaces: replaces}
	r.Declares, r.Needs, r.Concerns = thingNames(i.declarations())
	members, err := i.members() // planWork has reported the error.
	if err == nil {
		a := i.roster(members)
		r.Members, r.Added, r.Dropped = append(planned.Hosts{}, members...), a.added, slices.Concat(a.dropped, a.pending)
	}
	if prior != nil {
		r.ID, r.Generation, r.Intent = i.ledger.ID, i.ledger.Generation, schemas.Stays
		if !i.values["revision"].IsKnown() {
			_, _, former := thingNames(prior.declarations())
			r.Intent, r.Concerns = schemas.Changes, append(r.Concerns, former...)
		}
	}
	if i.session.plans.Add(r); prior != nil || replaces != "" {
		return nil
	}
	var next successor
	if err == nil && !i.subject.key().IsUnknown() && (!i.RunsOnce || i.configuredKnown()) {
		next = successor{Selectors: append([]string{}, i.selectors()...), Things: r.Declares}
	}
	return append(setPrivate(ctx, private, successorKey, next), i.session.renames.add(i, members, false)...)
}

// plannedReplacement is all that the apply needs to know of a resource that is replaced.
func plannedReplacement(id string) planned.Resource {
	return planned.Resource{ID: id, Intent: schemas.Replaced}
}

// announceDestroy tells the apply of a resource that goes.
func (i *instance) announceDestroy(ctx context.Context, private privateState) (diagnostics diag.Diagnostics) {
	r := planned.Resource{ID: i.ledger.ID, Intent: schemas.Leaves}
	_, _, r.Concerns = thingNames(i.declarations())
	i.session.plans.Add(r)
	if irreversible, may := i.subject.model().(Irreversible); may && irreversible.IsIrreversible() && i.values.text("on_destroy") != "keep" {
		var hosts []string
		for name, host := range i.ledger.Hosts {
			if !host.Left() && host.Trace != hoststate.Untouched &&
				(i.RunsOnce || host.Stake == hoststate.Undoable || len(i.inheritance(host)) > 0 || i.values.text("on_destroy") == "remove") {
				hosts = append(hosts, name)
			}
		}
		slices.Sort(hosts)
		diagnostics = i.session.renames.add(i, hosts, true)
	}
	return append(diagnostics, setPrivate(ctx, private, planKey, i.session.run)...)
}

// configuredKnown leaves out what a host fills in, which says nothing of what is wanted.
func (i *instance) configuredKnown() bool {
	for name := range i.Attributes {
		if !i.values[name].IsFullyKnown() && !slices.Contains(i.Outputs, name) && !i.unset[name] {
			return false
		}
	}
	return true
}

// renames refuses a plan that destroys a thing which cannot be made again as it was, only to create it under another name.
// The apply would spare it, but not one that runs on another machine and so knows only its own resource.
type renames struct {
	mu      sync.Mutex
	byThing map[string][]half
	// unfinished has the kind and key of each create that failed. With create_before_destroy, its retry meets the resource that it replaces.
	unfinished sync.Map
}

// half is the create or the destroy of a rename. Terraform shows them in either order.
type half struct {
	destroys bool
	hosts    map[string]bool
	// signature is empty if it is not known.
	signature string
}

func (r *renames) add(i *instance, hosts []string, destroys bool) diag.Diagnostics {
	declarations := i.declarations()
	// An apply plans each half of a replacement again, as if it stood alone.
	if _, may := i.subject.model().(Irreversible); !may || len(declarations) == 0 || declarations[0].Absent || i.session.plans.IsApplying() {
		return nil
	}
	if _, retries := r.unfinished.Load(i.Name + " " + i.thing()); retries && !destroys {
		return nil
	}
	thing, mine := i.Name+" "+declarations[0].Thing, half{destroys: destroys, hosts: setOf(hosts)}
	if destroys || i.configuredKnown() {
		mine.signature = i.signature()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byThing == nil {
		r.byThing = map[string][]half{}
	}
	r.byThing[thing] = append(r.byThing[thing], mine)
	for _, other := range r.byThing[thing] {
		if other.destroys == destroys || other.signature != mine.signature && other.signature != "" && mine.signature != "" {
			continue
		}
		if shared := keep(hosts, func(name string) bool { return other.hosts[name] }); len(shared) > 0 {
			return diag.Diagnostics{diag.NewErrorDiagnostic(
				printable(hostList(shared)+": "+i.thing()+": one resource is destroyed and another created for it; add a moved block"),
				"A destroy would lose what a create cannot bring back. If this is a rename, say so with moved. "+
					"To start afresh, remove the old resource in an apply of its own.")}
		}
	}
	return nil
}
