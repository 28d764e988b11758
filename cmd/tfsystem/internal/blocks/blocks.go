// Package blocks writes resources of any provider as configuration, from their state and their schemas.
package blocks

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	tfjson "github.com/hashicorp/terraform-json"

	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
)

// Validator returns the errors that the engine finds in a whole configuration.
type Validator func(ctx context.Context, config string) ([]tfjson.Diagnostic, error)

// Draft is the blocks of some instances.
type Draft struct {
	blocks    []*node
	addresses map[*node]string
	// sources has the source of each provider, by its local name.
	sources map[string]string
}

// NewDraft leaves out all that the schemas show not to be configurable. Sensitive values become variables.
func NewDraft(instances []*tfjson.StateResource, schemas *tfjson.ProviderSchemas) (*Draft, error) {
	draft, names := &Draft{addresses: map[*node]string{}, sources: map[string]string{}}, Names{}
	labels := label(instances, names)
	for i, instance := range instances {
		keyword, schema := "resource", cmp.Or(schemas.Schemas[instance.ProviderName], &tfjson.ProviderSchema{})
		types := schema.ResourceSchemas
		if instance.Mode == tfjson.DataResourceMode {
			keyword, types = "data", schema.DataSourceSchemas
		}
		if types[instance.Type] == nil {
			return nil, fmt.Errorf("%s: the installed %s has no such type; run init", instance.Address, instance.ProviderName)
		}
		d := datum{value: instance.AttributeValues}
		if len(instance.SensitiveValues) > 0 {
			if err := json.Unmarshal(instance.SensitiveValues, &d.marks); err != nil {
				return nil, fmt.Errorf("%s: %w", instance.Address, err)
			}
		}
		block := &node{
			head: keyword + " " + hcltext.Quote(instance.Type) + " " + hcltext.Quote(labels[i]) + " {", tail: "}",
			children: builder{labels[i], names}.body(types[instance.Type].Block, d, hcltext.Step),
		}
		if strings.TrimPrefix(instance.Address, "data.") != instance.Type+"."+labels[i] {
			block.head = "# " + engine.Printable(instance.Address) + "\n" + block.head
		}
		local := path.Base(instance.ProviderName)
		if prefix, _, _ := strings.Cut(instance.Type, "_"); prefix != local {
			block.children = slices.Insert(block.children, 0, &node{head: "provider = " + local})
		}
		draft.blocks, draft.addresses[block], draft.sources[local] = append(draft.blocks, block), instance.Address, instance.ProviderName
	}
	return draft, nil
}

// label keeps the name of an instance that is alone in its block of the root module. The others get their keys added.
func label(instances []*tfjson.StateResource, names Names) []string {
	labels := make([]string, len(instances))
	for i, instance := range instances {
		if instance.Index == nil && !strings.HasPrefix(instance.Address, "module.") {
			labels[i] = instance.Name
			names.Claim(instance.Type, instance.Name)
		}
	}
	for i, instance := range instances {
		if labels[i] == "" {
			short := instance.Name
			if instance.Index != nil {
				short += fmt.Sprint("_", instance.Index)
			}
			labels[i] = names.Take(instance.Type, short, strings.NewReplacer("module.", "", instance.Type+".", "").Replace(instance.Address))
		}
	}
	return labels
}

// String is the configuration, as terraform fmt lays it out.
func (d *Draft) String() string {
	var p page
	for i, block := range d.blocks {
		if i > 0 {
			p.line("")
		}
		p.write(block)
	}
	for _, variable := range p.variables {
		p.line("\n" + variable)
	}
	return string(hclwrite.Format([]byte(p.String())))
}

// whole is String with what the engine needs to find the providers. It keeps the numbers of the lines.
func (d *Draft) whole() string {
	var required strings.Builder
	for _, local := range slices.Sorted(maps.Keys(d.sources)) {
		if !strings.HasPrefix(d.sources[local], "terraform.io/builtin/") {
			fmt.Fprintf(&required, "%s = { source = %s }\n", local, hcltext.Quote(d.sources[local]))
		}
	}
	return d.String() + "\nterraform {\nrequired_providers {\n" + required.String() + "}\n}\n"
}
