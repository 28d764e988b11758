package takeover

import (
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
	"terraform.local/tfsystem/provider"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/lists"
)

// place tells the things of all hosts apart, as far as the log shows them: the lines of one file share a place,
// and so do all commands.
type place struct{ host, kind, key string }

// placesOf takes the key of a resource, or of a thing in the log.
func placesOf(host, kind, key string) (places []place) {
	keys := []string{key}
	if known := catalog.Lookup(kind); known != nil {
		if placer, has := known.Zero().(catalog.Placer); has {
			keys = placer.Places(key)
		}
	}
	for _, key := range keys {
		places = append(places, place{host, kind, key})
	}
	return places
}

// planned is a resource of this provider in a plan.
type planned struct {
	kind string
	// values has the attributes that are known and set.
	values  map[string]cty.Value
	unknown map[string]any
}

func plannedOf(change *tfjson.ResourceChange) (p planned, isOurs bool) {
	if change.Mode != tfjson.ManagedResourceMode || change.ProviderName != provider.Address || change.Change.After == nil {
		return p, false
	}
	p = planned{kind: strings.TrimPrefix(change.Type, "system_"), values: map[string]cty.Value{}}
	p.unknown, _ = change.Change.AfterUnknown.(map[string]any)
	for name, value := range engine.Value(change.Change.After).AsValueMap() {
		if !value.IsNull() {
			p.values[name] = value
		}
	}
	return p, true
}

func (p planned) isKnown(name string) bool {
	parts, _ := p.unknown[name].([]any)
	return p.unknown[name] != true && !slices.Contains(parts, true)
}

func (p planned) selectors() []string {
	if hosts, isFleet := p.values["hosts"]; isFleet {
		return lists.Map(hosts.AsValueSlice(), cty.Value.AsString)
	}
	return []string{textOf(p.values, "host")}
}

// mayBe compares a command with a run, in all that both the plan and the log show.
func (p planned) mayBe(run *state.Thing) (may, certain bool) {
	if run.Erased() {
		return true, false
	}
	fields, certain := shown(run.Spec), true
	for _, name := range provider.Kinds()[p.kind].Attributes.With(field.Invocation).Names() {
		kept, isShown := fields[name]
		wanted, isSet := p.values[name]
		isSet = isSet && !slices.Contains([]string{`""`, "{}"}, hcltext.Inline(wanted))
		switch {
		case !p.isKnown(name):
			certain = false
		case isSet != (run.Spec[name] != nil) || isShown && !kept.RawEquals(wanted):
			return false, false
		case isSet && !isShown:
			certain = false
		}
	}
	return true, certain
}

// importApplied adds an import for each resource that the plan would create and the history shows was applied.
// It returns the places that the configuration manages.
func (w *writer) importApplied(h *History, plan *tfjson.Plan) map[place]bool {
	places := map[place]bool{}
	if plan == nil {
		return places
	}
	things := h.byPlace()
	for _, change := range plan.ResourceChanges {
		p, isOurs := plannedOf(change)
		if !isOurs {
			continue
		}
		if !p.isKnown("host") || !p.isKnown("hosts") || !p.isKnown("id") {
			w.note("%s is left out: only an apply can tell where it is. Import what it depends on, and recover again", change.Address)
			continue
		}
		members, err := w.provider.Members(p.selectors())
		if err != nil {
			w.note("%s is left out: %v", change.Address, err)
		}
		var applied []string
		var overall evidence
		for _, host := range members {
			found := evidenceOfActs(h.acts[place{host: host, kind: p.kind}], w.provider.Project())
			for _, at := range placesOf(host, p.kind, strings.TrimPrefix(textOf(p.values, "id"), textOf(p.values, "host")+":")) {
				places[at] = true
				for _, thing := range things[at] {
					found = max(found, p.evidenceOf(thing, w.provider.Project()))
				}
			}
			if found != none {
				applied = append(applied, host)
			}
			overall = max(overall, found)
		}
		if len(applied) == len(members) {
			applied = p.selectors()
		}
		if overall != none && change.Change.Actions.Create() {
			w.blocks = append(w.blocks, overall.importBlock(change.Address, applied))
		}
	}
	return places
}

// evidence is what says that a block was applied. A later one outranks an earlier.
type evidence int

const (
	none evidence = iota
	// inRecord can be left to the host's record, which has the rest.
	inRecord
	// likely and logged are of jobs that the record does not know as this project's.
	likely
	logged
)

func (p planned) evidenceOf(thing *state.Thing, project string) evidence {
	may, certain := true, true
	if thing.Verb == schemas.Runs {
		may, certain = p.mayBe(thing)
	}
	switch {
	case !may:
		return none
	case slices.Contains(thing.Projects(), project):
		return inRecord
	case certain:
		return logged
	}
	return likely
}

func evidenceOfActs(runs []schemas.Run, project string) evidence {
	switch {
	case len(runs) == 0:
		return none
	case slices.ContainsFunc(runs, func(run schemas.Run) bool { return run.Project != project }):
		return logged
	}
	return inRecord
}

func (e evidence) importBlock(address string, hosts []string) string {
	word := provider.AppliedID
	var remarks []string
	switch e {
	case inRecord:
		word = provider.RecordedID
	case likely:
		remarks = []string{"Such a command has run, but the history does not show all of it. Without this block it runs again."}
	}
	return comments(remarks) + block("import", "to = "+address, "id = "+hcltext.Quote(word+" "+strings.Join(hosts, " ")))
}
