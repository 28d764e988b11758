// Package generate prints configuration: for things on hosts, and for a state that was lost.
package generate

import (
	"context"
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
	"terraform.local/tfsystem/cmd/tfsystem/internal/takeover"
	"terraform.local/tfsystem/cmd/tfsystem/internal/workspace"
	"terraform.local/tfsystem/provider"
	"terraform.local/tfsystem/schemas"
)

// Options say where the blocks go, and what they may hold.
type Options struct {
	Workspace workspace.Options
	// Files is the folder for content that does not fit in a block.
	Files       string
	ShowPrivate bool
	Out         *output.Console
}

// Adopt prints resource and import blocks for things on a host or a group, each named as KIND:KEY.
// If sudo is set, it outranks the provider's setting.
func (o Options) Adopt(ctx context.Context, hosts string, names []string, sudo *bool) error {
	var things []takeover.Thing
	for _, name := range names {
		thing, err := takeover.ParseThing(name)
		if err != nil {
			return err
		}
		if sudo != nil {
			thing.Settings["sudo"] = cty.BoolVal(*sudo)
		}
		things = append(things, thing)
	}
	w, err := o.Workspace.Load(ctx)
	if err != nil {
		return err
	}
	return o.write(ctx, w, func(writer *takeover.Writer) { writer.Adopt(ctx, hosts, things) })
}

// Recover prints the blocks that restore a lost state, from the history.
func (o Options) Recover(ctx context.Context, projects workspace.Projects) error {
	w, err := o.Workspace.Load(ctx)
	if err != nil {
		return err
	}
	plan, err := o.plan(ctx, w.Root)
	if err != nil {
		return err
	}
	session, err := w.Open(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	log, err := session.OpenHistory(ctx)
	if err != nil {
		return err
	}
	defer log.Close()
	past, err := takeover.ReadHistory(ctx, log, projects.Choice(session))
	if err != nil {
		return err
	}
	o.Out.Note(recoverInventory(w, past)...)
	return o.write(ctx, w, func(writer *takeover.Writer) {
		writer.Recover(ctx, past, plan)
		if writer.String() == "" && writer.Err() == nil {
			writer.Notes = append(writer.Notes, "The history shows nothing that the state lacks.")
		}
		writer.Notes = append(writer.Notes, workspace.LeftOut(past.Others)...)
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
func recoverInventory(w *workspace.Workspace, past *takeover.History) (notes []string) {
	if w.Settings["inventory"] != nil {
		return nil
	}
	inventory := map[string]any{}
	for _, host := range past.Hosts {
		address, pool := past.Route(host)
		entry := map[string]any{}
		if address != "" && address != host {
			entry["address"] = address
		}
		if pool != "" && w.Settings["queue"] != nil {
			entry["pool"] = pool
		}
		if len(entry) > 0 {
			inventory[host] = entry
			notes = append(notes, fmt.Sprintf("  %s = %s", hcltext.Key(host), hcltext.Inline(engine.Value(entry))))
		}
	}
	w.Settings["inventory"] = inventory
	if notes != nil {
		notes = append([]string{"Before the apply, put this in the provider's inventory:"}, notes...)
	}
	return notes
}

// write prints the blocks that fill adds, even if it could not read everything.
func (o Options) write(ctx context.Context, w *workspace.Workspace, fill func(*takeover.Writer)) error {
	session, err := w.Open(ctx)
	if err != nil {
		return err
	}
	defer session.Close()
	if err := os.Unsetenv(schemas.ShowPrivateVariable); err != nil { // The writer must see what is private.
		return err
	}
	writer := &takeover.Writer{Provider: session.Direct, Root: w.Root, Files: o.Files, ShowPrivate: o.ShowPrivate}
	fill(writer)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if writer.HasPrivate {
		if err := o.Out.MakePrivate(); err != nil {
			return err
		}
	}
	fmt.Fprint(o.Out, writer)
	o.Out.Note(writer.Notes...)
	if writer.String() != "" && !requiresProvider(w.Root) {
		o.Out.Note("The module that gets these blocks also needs:", "  terraform {",
			`    required_providers { system = { source = "`+provider.Address+`" } }`, "  }")
	}
	return writer.Err()
}

func requiresProvider(root *module.Module) bool {
	return root.HasJSON || slices.ContainsFunc(root.Blocks("terraform"), func(block module.Block) bool {
		return strings.Contains(block.File.Text(block.Range()), provider.Address)
	})
}
