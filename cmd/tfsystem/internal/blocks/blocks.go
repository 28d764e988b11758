// Package blocks writes resources of any provider as configuration, from their state and their schemas.
package blocks

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	tfjson "github.com/hashicorp/terraform-json"

	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas/lists"
)

// Print writes a block for each instance of the state that the addresses cover, and has the engine validate them.
func Print(ctx context.Context, e *engine.Engine, addresses []string, out *output.Console) error {
	state, err := e.State(ctx)
	if err != nil {
		return err
	}
	instances, err := selectInstances(state, addresses)
	if err != nil {
		return err
	}
	schemas, err := e.Schemas(ctx)
	if err != nil {
		return err
	}
	d, err := newDraft(instances, schemas)
	if err != nil {
		return err
	}
	notes, invalid := d.dropInvalid(ctx, e)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	fmt.Fprint(out, d)
	out.Note(notes...)
	if invalid != nil {
		return fmt.Errorf("the printed configuration is not valid until you fix this:\n%w", invalid)
	}
	return nil
}

// draft is the blocks of some instances.
type draft struct {
	blocks []*node
	// sources has the source of each provider, by its local name.
	sources map[string]string
}

// newDraft leaves out all that the schemas show not to be configurable. Sensitive values become variables.
func newDraft(instances []*tfjson.StateResource, schemas *tfjson.ProviderSchemas) (*draft, error) {
	d, names := &draft{sources: map[string]string{}}, Names{}
	labels := label(instances, names)
	for i, instance := range instances {
		keyword, schema := "resource", cmp.Or(schemas.Schemas[instance.ProviderName], &tfjson.ProviderSchema{})
		types := schema.ResourceSchemas
		if instance.Mode == tfjson.DataResourceMode {
			keyword, types = "data", schema.DataSourceSchemas
		}
		if types[instance.Type] == nil {
			return nil, fmt.Errorf("%s: the installed %s has no such type; run terraform init or tofu init", instance.Address, instance.ProviderName)
		}
		values := engine.Data{Value: instance.AttributeValues}
		if len(instance.SensitiveValues) > 0 {
			if err := json.Unmarshal(instance.SensitiveValues, &values.Sensitive); err != nil {
				return nil, fmt.Errorf("%s: %w", instance.Address, err)
			}
		}
		block := &node{
			name: instance.Address, head: keyword + " " + hcltext.Quote(instance.Type) + " " + hcltext.Quote(labels[i]) + " {", tail: "}",
			children: builder{labels[i], names}.body(types[instance.Type].Block, values, hcltext.Step),
		}
		if strings.TrimPrefix(instance.Address, "data.") != instance.Type+"."+labels[i] {
			block.head = "# " + output.Escape(instance.Address) + "\n" + block.head
		}
		local := path.Base(instance.ProviderName)
		if prefix, _, _ := strings.Cut(instance.Type, "_"); prefix != local {
			block.children = slices.Insert(block.children, 0, &node{head: "provider = " + local})
		}
		d.blocks = append(d.blocks, block)
		d.sources[local] = instance.ProviderName
	}
	return d, nil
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
func (d *draft) String() string {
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

// withProviders is String with what the engine needs to find the providers. It keeps the numbers of the lines.
func (d *draft) withProviders() string {
	var required strings.Builder
	for _, local := range lists.Keys(d.sources) {
		if !strings.HasPrefix(d.sources[local], "terraform.io/builtin/") {
			fmt.Fprintf(&required, "%s = { source = %s }\n", local, hcltext.Quote(d.sources[local]))
		}
	}
	return d.String() + "\nterraform {\nrequired_providers {\n" + required.String() + "}\n}\n"
}
