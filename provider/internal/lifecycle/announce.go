package lifecycle

import (
	"context"
	"sync"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"terraform.local/tfsystem/provider/internal/fleet"
	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/provider/internal/planned"
	"terraform.local/tfsystem/provider/internal/privatestate"
	"terraform.local/tfsystem/provider/internal/report"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// Terraform gives a destroy what its plan adds to the private state, under these keys. Without them, the destroy leaves more in place.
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

// announceChange tells the apply of a resource that stays, or is created if prior is nil. replaces is as in planned.Resource.
func (i *instance) announceChange(ctx context.Context, prior *instance, replaces string, store privatestate.Store) diag.Diagnostics {
	r := planned.Resource{Kind: i.Name, Replaces: replaces, Things: planned.ThingsOf(i.Declarations())}
	members, err := i.Members() // planWork has reported the error.
	if err == nil {
		diff := i.Diff(members)
		r.Members, r.Added, r.Dropped = append([]string{}, members...), diff.Added, diff.Leaving()
		if prior != nil && i.Values["when"].Equal(prior.Values["when"]) {
			r.Excluded = lists.Filter(members, func(name string) bool { return i.Host(name) != nil && i.Host(name).Phase == hoststate.Excluded })
		}
	}
	if prior != nil {
		r.ID, r.Generation, r.Intent = i.Private.ID, i.Private.Generation, schemas.Stays
		if !i.Values["revision"].IsKnown() {
			r.Intent, r.Concerns = schemas.Changes, append(r.Concerns, planned.ThingsOf(prior.Declarations()).Concerns...)
		}
	}
	r.Deferred, r.Lists = i.isDeferred() && !i.Values["revision"].IsKnown(), i.unknownChanges()
	i.Plans.Add(r)
	if prior != nil || replaces != "" {
		return nil
	}
	var next successor
	if _, known := i.model.Key(); err == nil && known && (!i.RunsOnce || i.configKnown()) {
		next = successor{Selectors: i.Selectors(), Things: r.Declares}
	}
	return append(privatestate.Set(ctx, store, successorKey, next), i.session.renames.check(i, members, false)...)
}

// announceReplacement tells the apply all that it needs to know of a resource that is replaced.
func (i *instance) announceReplacement() {
	i.Plans.Add(planned.Resource{ID: i.Private.ID, Intent: schemas.Replaced})
}

// announceDestroy tells the apply of a resource that goes.
func (i *instance) announceDestroy(ctx context.Context, store privatestate.Store) (diagnostics diag.Diagnostics) {
	r := planned.Resource{ID: i.Private.ID, Intent: schemas.Leaves}
	r.Concerns = planned.ThingsOf(i.Declarations()).Concerns
	i.Plans.Add(r)
	if irreversible, _ := i.model.IsIrreversible(); irreversible && i.OnDestroy() != fleet.Keep && !i.isBeingReplaced() {
		undone := lists.Filter(lists.Keys(i.Private.Hosts), func(name string) bool {
			host := i.Host(name)
			return !host.HasLeft() && host.Record != hoststate.Untouched &&
				(i.RunsOnce || host.Undo == hoststate.Undoable || len(i.LegacyDeclarations(host)) > 0 || i.OnDestroy() == fleet.Remove)
		})
		diagnostics = i.session.renames.check(i, undone, true)
	}
	return append(diagnostics, privatestate.Set(ctx, store, planKey, i.RunID)...)
}

// isBeingReplaced reports whether an earlier apply began to replace the resource. After a kill, create_before_destroy
// leaves it deposed, and Terraform then shows it to a provider just as it shows one that was renamed.
func (i *instance) isBeingReplaced() bool {
	_, recorded := i.session.renames.replacing.Load(i.Private.ID)
	return recorded || i.Plans.IsReplacing(i.Private.ID)
}

// renameGuard refuses a plan that destroys a thing which cannot be made again as it was, only to create it under another name.
// The apply would spare it, but not one that runs on another machine and so knows only its own resource.
type renameGuard struct {
	mu      sync.Mutex
	byThing map[string][]renameHalf
	// unfinished has the kind and key of each create that failed. With create_before_destroy, its retry meets the resource that it replaces.
	unfinished sync.Map
	// replacing has the id of each resource whose replacement has begun, as a host's record says.
	replacing sync.Map
}

// renameHalf is the create or the destroy of a rename. Terraform shows them in either order.
type renameHalf struct {
	destroys bool
	hosts    map[string]bool
	// signature is empty if it is not known.
	signature string
}

func (r *renameGuard) check(i *instance, hosts []string, destroys bool) diag.Diagnostics {
	declarations := i.Declarations()
	// An apply plans each half of a replacement again, as if it stood alone.
	if _, may := i.model.IsIrreversible(); !may || len(declarations) == 0 || declarations[0].Absent || i.Plans.IsApplying() {
		return nil
	}
	if _, retries := r.unfinished.Load(i.Name + " " + i.key()); retries && !destroys {
		return nil
	}
	thing, mine := i.Name+" "+declarations[0].Thing, renameHalf{destroys: destroys, hosts: lists.Set(hosts)}
	if destroys || i.configKnown() {
		mine.signature = i.signature()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.byThing[thing] = append(r.byThing[thing], mine)
	for _, other := range r.byThing[thing] {
		if other.destroys == destroys || other.signature != mine.signature && other.signature != "" && mine.signature != "" {
			continue
		}
		if shared := lists.Filter(hosts, func(name string) bool { return other.hosts[name] }); len(shared) > 0 {
			return diag.Diagnostics{diag.NewErrorDiagnostic(
				report.Summary(shared, i.key(), "one resource is destroyed and another created for it; add a moved block"),
				"A destroy would lose what a create cannot bring back. If this is a rename, say so with moved. "+
					"To start afresh, remove the old resource in an apply of its own. If it is a deposed object, drop it with terraform state rm.")}
		}
	}
	return nil
}
