package inverse

import (
	"cmp"
	"fmt"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"terraform.local/tfsystem/cmd/tfsystem/internal/blocks"
	"terraform.local/tfsystem/cmd/tfsystem/internal/module"
	"terraform.local/tfsystem/schemas/lists"
)

// group is the instances that one resource block makes: by count, by for_each, and in each use of its module.
type group struct {
	// block is nil if no local file in HCL has it.
	block *module.Block
	file  *file
	// obstacle says why the block cannot be edited.
	obstacle  string
	instances []instance
}

type instance struct {
	address string
	// dir is the folder of its module.
	dir string
	// change is nil if the plan was told to leave the instance out.
	change *tfjson.ResourceChange
}

func (t *tree) group(plan *tfjson.Plan) (groups []*group, err error) {
	var all []instance
	planned := map[string]bool{}
	for _, change := range plan.ResourceChanges {
		if change.Mode == tfjson.ManagedResourceMode && change.DeposedKey == "" {
			all = append(all, instance{address: change.Address, change: change})
			planned[change.Address] = true
		}
	}
	if plan.PriorState != nil {
		for _, held := range blocks.Instances(plan.PriorState) {
			if held.Mode == tfjson.ManagedResourceMode && !planned[held.Address] {
				all = append(all, instance{address: held.Address})
			}
		}
	}
	byAddress, byPlace := map[string]*group{}, map[place]*group{}
	for _, in := range all {
		address, err := blocks.ParseAddress(in.address)
		if err != nil {
			return nil, err
		}
		address = address.WithoutKeys()
		name, m := strings.Join(address, "."), t.modules[strings.Join(address[:len(address)-2], ".")]
		if byAddress[name] == nil {
			g := t.locate(m, address[len(address)-2:])
			if g.block != nil {
				at := place{g.file, g.block.Range().Start.Byte}
				byPlace[at] = cmp.Or(byPlace[at], g)
				g = byPlace[at]
			}
			byAddress[name] = g
			if len(g.instances) == 0 {
				groups = append(groups, g)
			}
		}
		if m != nil {
			in.dir = m.Dir
		}
		byAddress[name].instances = append(byAddress[name].instances, in)
	}
	return groups, nil
}

func (t *tree) locate(m *module.Module, labels []string) *group {
	if m == nil {
		return &group{obstacle: "its module is not a local one"}
	}
	found := m.Blocks("resource", labels...)
	if len(found) == 0 || found[0].File.IsOverride() {
		return &group{obstacle: "its block is in JSON"}
	}
	g := &group{block: &found[0], file: t.fileOf(found[0].File)}
	if len(found) > 1 {
		g.obstacle = "an override file amends its block"
	}
	return g
}

// differences merges those that instances have in common, and keeps an edit only if all of them ask for it.
func (g *group) differences(t *tree, schemas *tfjson.ProviderSchemas) (merged []*Difference) {
	var members []string
	alike := map[string]*Difference{}
	for _, in := range g.instances {
		if in.change == nil || in.change.Change.After != nil {
			members = append(members, in.address)
		}
		if in.change == nil {
			continue
		}
		for _, d := range g.compare(t, in, schemas) {
			key := fmt.Sprint(d.Line, d.Attribute, d.Configured, d.Found, d.LeftAlone, d.splices)
			if alike[key] == nil {
				alike[key] = d
				merged = append(merged, d)
			}
			alike[key].Instances = append(alike[key].Instances, in.address)
		}
	}
	for _, d := range merged {
		if d.LeftAlone == "" && len(d.Instances) < len(members) {
			d.leave("the block also makes " + someOf(lists.Without(members, d.Instances)))
		}
	}
	return merged
}
