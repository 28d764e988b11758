package planned

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// fewPeers is how many resources a job is told of without asking whether they have to do with it.
const fewPeers = 64

// Plan is all the parts of one run.
type Plan struct {
	run         string
	parts       []*part
	targeted    bool
	unreachable map[string]bool
	lists       map[string]map[string]bool
	// inState has the resources that have an id.
	inState map[string]*stored
	// The rest has resources by the digests in their fields.
	declaring, needing, concerning map[string][]*stored
	marked                         sync.Once
}

func newPlan(parts []*part) *Plan {
	p := &Plan{
		run: parts[0].Run, parts: parts, unreachable: map[string]bool{}, lists: map[string]map[string]bool{}, inState: map[string]*stored{},
		declaring: map[string][]*stored{}, needing: map[string][]*stored{}, concerning: map[string][]*stored{},
	}
	index := func(into map[string][]*stored, things []string, r *stored) {
		for _, thing := range things {
			into[thing] = append(into[thing], r)
		}
	}
	for _, part := range parts {
		p.targeted = p.targeted || part.Targeted
		maps.Copy(p.unreachable, lists.Set(part.Unreachable))
		for name, hosts := range part.Lists {
			p.lists[name] = lists.Set(hosts)
		}
		for _, r := range part.Resources {
			if r.ID != "" {
				p.inState[r.ID] = r
			}
			index(p.declaring, r.Declares, r)
			index(p.needing, r.Needs, r)
			index(p.concerning, r.Concerns, r)
		}
	}
	return p
}

// View is a plan as one of its changes sees it. The methods of a nil View say that nothing is known.
type View struct {
	*Plan
	part *part
	own  *stored
}

// viewOf goes by the id of a change, or for a create by its kind. With no kind, it is a destroy.
func (p *Plan) viewOf(change Resource) *View {
	members := listName(change.Members)
	for _, part := range p.parts {
		for _, r := range part.Resources {
			destroys := change.Kind == "" && (r.Intent == schemas.Leaves || r.Intent == schemas.Replaced)
			applies := r.Kind == change.Kind && r.Intent == change.Intent && r.Generation == change.Generation && (r.Members == "" || r.Members == members)
			if r.ID == change.ID && (destroys || applies) {
				return &View{p, part, r}
			}
		}
		if change.Kind == "" && part.Unfinished[change.ID] != nil {
			return &View{p, part, &stored{}}
		}
	}
	return nil
}

// Unfinished is what Log.AddUnfinished kept, or nil.
func (v *View) Unfinished(id string) json.RawMessage {
	if v == nil {
		return nil
	}
	return v.part.Unfinished[id]
}

// Peers has the plan's intent for the resources that may share things and hosts with this one. It is nil if the plan may lack some.
func (v *View) Peers(things Things, hosts []string) map[string]schemas.Intent {
	if v == nil || v.targeted {
		return nil
	}
	var related []*stored
	for _, r := range v.inState {
		if len(v.inState) <= fewPeers || r.Concerns == nil {
			related = append(related, r)
		}
	}
	for _, thing := range digests(v.run, things.Concerns) {
		related = slices.Concat(related, v.concerning[thing], v.needing[thing])
	}
	for _, thing := range digests(v.run, things.Needs) {
		related = append(related, v.concerning[thing]...)
	}
	peers := map[string]schemas.Intent{}
	for _, r := range related {
		// With for_each over hosts, each instance would otherwise be told of all.
		near := len(related) <= 2*fewPeers || r.Members == "" || slices.ContainsFunc(hosts, func(host string) bool { return v.lists[r.Members][host] })
		if r.ID != "" && near {
			peers[r.ID] = r.Intent
		}
	}
	return peers
}

// Demand is how the rest of a plan wants a thing.
type Demand struct {
	plan   *Plan
	others []*stored
}

// Demand leaves out the resource with the id, and the one that replaces it. Without creates, it counts only those in the state.
func (v *View) Demand(thing, id string, creates bool) Demand {
	if v == nil {
		return Demand{}
	}
	thing = digest(v.run, thing)
	return Demand{v.Plan, slices.DeleteFunc(slices.Concat(v.declaring[thing], v.needing[thing]), func(r *stored) bool {
		return r.ID == id || r.Replaces == id || r.ID == "" && !creates
	})}
}

// On reports whether the thing is wanted on a host.
func (d Demand) On(host string) bool {
	return slices.ContainsFunc(d.others, func(r *stored) bool { return d.plan.lists[r.Members][host] && !d.plan.lists[r.Excluded][host] })
}

// ByCreate reports whether a resource that is to be created wants the thing on a host.
func (d Demand) ByCreate(host string) bool {
	return slices.ContainsFunc(d.others, func(r *stored) bool { return r.ID == "" && d.plan.lists[r.Members][host] })
}

// NewHosts lists those to which the thing is to come. One of them may be an old host under another name.
func (d Demand) NewHosts() (hosts []string) {
	for _, r := range d.others {
		hosts = slices.AppendSeq(hosts, maps.Keys(d.plan.lists[r.Added]))
	}
	return hosts
}

// Intent is what the plan does with a resource.
func (v *View) Intent(id string) schemas.Intent {
	if v == nil || v.inState[id] == nil {
		return ""
	}
	return v.inState[id].Intent
}

// Drops reports whether a resource leaves a host, alone or with all.
func (v *View) Drops(id, host string) bool {
	intent := v.Intent(id)
	return intent == schemas.Leaves || intent == schemas.Replaced || intent != "" && v.lists[v.inState[id].Dropped][host]
}

// Droppers lists the resources of this provider process that drop a host. known is false if the plan could not tell.
func (v *View) Droppers(host string) (ids []string, known bool) {
	if v == nil || v.own.Members == "" {
		return nil, false
	}
	for _, r := range v.part.Resources {
		if r.Dropped != "" && v.lists[r.Dropped][host] {
			ids = append(ids, r.ID)
		}
	}
	return ids, true
}

// Destroys reports whether the plan destroys a resource that concerns a thing.
func (v *View) Destroys(thing string) bool {
	return v != nil && slices.ContainsFunc(v.concerning[digest(v.run, thing)], func(r *stored) bool { return r.Intent == schemas.Leaves })
}

// Deferrals counts the deferred changes of this provider process, and those that its rollouts list.
func (v *View) Deferrals() (deferred, listed int) {
	if v == nil {
		return 0, 0
	}
	for _, r := range v.part.Resources {
		if listed += r.Lists; r.Deferred {
			deferred++
		}
	}
	return deferred, listed
}
