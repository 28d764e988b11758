// Package takeover prints the resource and import blocks that bring things on hosts under Terraform, or restore a lost state.
package takeover

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/zclconf/go-cty/cty"

	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
	"terraform.local/tfsystem/cmd/tfsystem/internal/module"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/cmd/tfsystem/internal/workspace"
	"terraform.local/tfsystem/provider"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// Options say where the blocks go, and what they may hold.
type Options struct {
	Workspace workspace.Options
	// Files is the folder for content that does not fit in a block.
	Files string
	// ShowPrivate includes the content of files that not everyone on the host may read.
	ShowPrivate bool
	Out         *output.Console
}

// Adopt prints resource and import blocks for things on a host or a group, each named as KIND:KEY.
// If sudo is set, it overrides the provider's setting.
func (o Options) Adopt(ctx context.Context, selector string, names []string, sudo *bool) error {
	var wanted []Thing
	for _, name := range names {
		t, err := parseThing(name)
		if err != nil {
			return err
		}
		if sudo != nil {
			t.Settings["sudo"] = cty.BoolVal(*sudo)
		}
		wanted = append(wanted, t)
	}
	space, err := o.Workspace.Load(ctx)
	if err != nil {
		return err
	}
	return o.write(ctx, space, func(w *writer) { w.adopt(ctx, selector, wanted) })
}

// Recover prints the blocks that restore a lost state, from the history.
func (o Options) Recover(ctx context.Context, projects workspace.Projects) error {
	space, err := o.Workspace.Load(ctx)
	if err != nil {
		return err
	}
	plan, err := o.plan(ctx, space.Root)
	if err != nil {
		return err
	}
	session, err := space.Open(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	log, err := session.OpenHistory(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	past, err := readHistory(ctx, log, projects.Choice(session))
	if err != nil {
		return err
	}
	o.Out.Note(recoverInventory(space, past)...)
	return o.write(ctx, space, func(w *writer) {
		w.recover(ctx, past, plan)
		if w.blocks == nil && w.problems == nil {
			w.note("The history shows nothing that the state lacks.")
		}
		w.notes = append(w.notes, workspace.LeftOut(past.others)...)
	})
}

// plan is nil if the module has no resources.
func (o Options) plan(ctx context.Context, root *module.Module) (*tfjson.Plan, error) {
	if len(root.Blocks("resource"))+len(root.Blocks("module")) == 0 && !root.HasJSON {
		return nil, nil
	}
	e, err := o.Workspace.Engine.Find()
	if err != nil {
		return nil, err
	}
	return e.Plan(ctx, false)
}

// recoverInventory stands in for an inventory that was lost too, and says what to write in a new one.
func recoverInventory(space *workspace.Workspace, past *History) (notes []string) {
	if space.Settings["inventory"] != nil {
		return nil
	}
	inventory := map[string]any{}
	for _, host := range lists.Keys(past.held) {
		// The last job has an address and a pool only if an inventory gave them.
		last, entry := past.held[host].Latest.Claim, map[string]any{}
		if last.Address != "" && last.Address != host {
			entry["address"] = last.Address
		}
		if last.Pool != "" && space.Settings["queue"] != nil {
			entry["pool"] = last.Pool
		}
		if len(entry) > 0 {
			inventory[host] = entry
			notes = append(notes, fmt.Sprintf("  %s = %s", hcltext.Key(host), hcltext.Inline(engine.Value(entry))))
		}
	}
	space.Settings["inventory"] = inventory
	if notes != nil {
		notes = append([]string{"Before the apply, put this in the provider's inventory:"}, notes...)
	}
	return notes
}

// write prints the blocks that fill adds, even if it could not read everything.
func (o Options) write(ctx context.Context, space *workspace.Workspace, fill func(*writer)) error {
	session, err := space.Open(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	if err := os.Unsetenv(schemas.ShowPrivateVariable); err != nil { // The writer must see what is private.
		return err
	}
	w := &writer{Options: o, provider: session.Direct, names: takenNames(space.Root)}
	fill(w)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if w.hasPrivate {
		if err := o.Out.MakePrivate(); err != nil {
			return err
		}
	}
	fmt.Fprint(o.Out, strings.Join(w.blocks, "\n"))
	o.Out.Note(w.notes...)
	if w.blocks != nil && !requiresProvider(space.Root) {
		o.Out.Note("The module that gets these blocks also needs:", "  terraform {",
			`    required_providers { system = { source = "`+provider.Address+`" } }`, "  }")
	}
	return errors.Join(w.problems...)
}

func requiresProvider(root *module.Module) bool {
	return root.HasJSON || slices.ContainsFunc(root.Blocks("terraform"), func(block module.Block) bool {
		return strings.Contains(block.File.Text(block.Range()), provider.Address)
	})
}
