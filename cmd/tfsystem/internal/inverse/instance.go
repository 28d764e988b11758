package inverse

import (
	"cmp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/provider"
	"terraform.local/tfsystem/schemas/lists"
)

const (
	goneReason     = "it does not exist; remove its block, or apply"
	unlistedReason = "no block makes it any more; tfsystem config prints one"
)

// compare finds the differences of one instance.
func (g *group) compare(t *tree, in instance, schemas *tfjson.ProviderSchemas) []*Difference {
	change := in.change.Change
	before := engine.Data{Value: change.Before, Sensitive: change.BeforeSensitive}
	after := engine.Data{Value: change.After, Unknown: change.AfterUnknown, Sensitive: change.AfterSensitive}
	var system systemChange
	if in.change.ProviderName == provider.Address {
		system = systemChange{before, after}
	}
	switch {
	case change.Actions.NoOp() || change.Actions.Forget():
		return g.remarks("", system.unreachable())
	case change.After == nil:
		return g.remarks("", unlistedReason)
	case change.Before == nil || system.isGone():
		return g.remarks("", goneReason)
	}
	schema := cmp.Or(schemas.Schemas[in.change.ProviderName], &tfjson.ProviderSchema{}).ResourceSchemas[in.change.Type]
	if schema == nil {
		return g.remarks("", "its provider has no schema for it")
	}
	whole := shapeOf(schema.Block)
	for _, field := range whole.fields {
		field.secret = field.secret || system.isSensitive()
	}
	p := pair{shape: whole, planned: configurable(after, whole), found: configurable(before, whole)}

	var differences []*Difference
	if g.obstacle == "" {
		w := &walk{tree: t, file: g.file, dir: in.dir}
		w.block(g.block.Block, p)
		differences = w.differences
	} else {
		for _, name := range lists.Filter(p.names(), p.differsIn) {
			differences = append(differences, g.remarks(name, g.obstacle)...)
		}
	}
	if disagreement := system.disagreement(); disagreement != "" {
		for _, d := range differences {
			d.leave(cmp.Or(d.LeftAlone, "not all of its hosts agree"))
		}
		return append(differences, g.remarks("", disagreement)...)
	}
	if system.hasOtherContent() && !slices.ContainsFunc(differences, func(d *Difference) bool { return strings.HasPrefix(d.Attribute, "content") }) {
		return append(differences, g.remarks("content", "it comes from source, or is too large or not text; tfsystem adopt fetches it")...)
	}
	if len(differences) == 0 {
		return g.remarks("", cmp.Or(system.drift(), unexplained(in.change, p)))
	}
	return differences
}

// remarks is a difference in the block as a whole, or none if there is no reason.
func (g *group) remarks(attribute, reason string) []*Difference {
	if reason == "" {
		return nil
	}
	d := &Difference{Attribute: attribute, LeftAlone: reason}
	if g.block != nil {
		d.File, d.Line = g.file.path, g.block.Range().Start.Line
	}
	return []*Difference{d}
}

// unexplained is for a change that no attribute's value accounts for.
func unexplained(change *tfjson.ResourceChange, p pair) string {
	var unknown []string
	for _, name := range lists.Keys(p.shape.fields) {
		if field := p.field(name); !field.planned.IsWhollyKnown() && !field.shape.computed {
			unknown = append(unknown, name)
		}
	}
	switch {
	case len(unknown) > 0:
		return "it follows from other changes, through " + strings.Join(unknown, ", ")
	case change.Change.Actions.Replace():
		return "it is to be replaced, though no attribute differs"
	}
	return "what differs is in no attribute that can be set"
}
