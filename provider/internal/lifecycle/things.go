package lifecycle

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"terraform.local/tfsystem/provider/internal/hoststate"
	"terraform.local/tfsystem/schemas"
)

// declarations is what a plan can know of the resource's things. It is empty while their key is unknown.
func (i *instance) declarations() []schemas.Declaration {
	if i.subject.key().IsUnknown() {
		return nil
	}
	spec, _ := i.subject.want(situation{Unset: i.unset})
	return schemas.DeclarationsOf(spec)
}

// thingNames has what declarations want to be there, what that rests on, and the files and accounts that they concern.
func thingNames(declarations []schemas.Declaration) (declares, needs, concerns []string) {
	for _, decl := range declarations {
		name := decl.PlannedName()
		if concerns = append(concerns, schemas.Whole(name)); !decl.Absent {
			declares, needs = append(declares, name), slices.Concat(needs, schemas.Above(name), decl.Needs)
		}
	}
	return declares, needs, concerns
}

// asApplied is a state without the "absent" that a refresh shows for what has gone missing.
func (i *instance) asApplied(ctx context.Context) *instance {
	if _, has := i.values["ensure"]; !has {
		return i
	}
	present := maps.Clone(i.values)
	present.setText("ensure", string(schemas.Present))
	return cmp.Or(i.with(ctx, present), i)
}

// signature is the same for a resource and its successor. Release 0.1.0 gave its notes this name.
func (i *instance) signature() string {
	identity := i.Name + "\x00" + i.thing()
	if identified, ok := i.subject.model().(Identified); ok {
		identity += "\x00" + identified.Identity()
	}
	if triggered, ok := i.subject.model().(Triggered); ok && i.RunsOnce {
		// Two resources may run one command for different reasons.
		for _, value := range slices.Concat(triggered.Triggers()...) {
			identity += "\x00" + origin(value)
		}
	}
	return i.Name + "-" + schemas.Digest([]byte(identity))[:32]
}

// resource is how the hosts' records are to know this one.
func (i *instance) resource() schemas.Resource {
	return schemas.Resource{
		ResourceName: schemas.ResourceName{ID: i.ledger.ID, Project: i.session.project(), Kind: i.Name, Key: i.thing()},
		Signature:    i.signature(), Selectors: tag(tags(i.selectors())), Lineage: i.ledger.lineage(),
	}
}

// inheritance is what a host's memo from release 0.1.0 says there is to undo.
func (i *instance) inheritance(host *hoststate.Host) []schemas.Declaration {
	if heir, inherits := i.subject.model().(Inheritor); inherits && host.Inherited != nil {
		return heir.Inherit(host.Inherited)
	}
	return nil
}

// note is what release 0.1.0 left on a host for the next resource of the same thing.
type note struct {
	Memo    json.RawMessage `json:"memo"`
	State   json.RawMessage `json:"state"`
	Drained bool            `json:"drained"`
}

func noteIn(standing *schemas.Standing) (found note) {
	if standing != nil {
		found, _ = fromJSON[note](standing.Note) // Without one, things stay.
	}
	return found
}

// removalsOf asks for things to go, whoever made them.
func removalsOf(declarations []schemas.Declaration) (removals []schemas.Declaration) {
	for _, decl := range declarations {
		if decl.Removal != nil {
			removals = append(removals, schemas.Declaration{Thing: decl.Thing, Needs: decl.Needs, Removal: decl.Removal})
		}
	}
	return removals
}

// lacking lists the listed things that one set of declarations has and the next does not.
func lacking(former, next []schemas.Declaration) []schemas.Declaration {
	stays := map[string]bool{}
	for _, decl := range next {
		stays[decl.Thing] = true
	}
	return slices.DeleteFunc(slices.Clone(former), func(decl schemas.Declaration) bool { return !decl.Listed || stays[decl.Thing] })
}
