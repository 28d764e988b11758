package main

import (
	"context"
	"fmt"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/spf13/cobra"

	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/cmd/tfsystem/internal/hcltext"
	"terraform.local/tfsystem/cmd/tfsystem/internal/takeover"
)

func newRecoverCommand() *cobra.Command {
	var w workspace
	var whose projects
	command := &cobra.Command{
		Use:   "recover",
		Short: "Print the blocks that restore a lost state, from the history",
		Long: "Prints an import block for each resource of the configuration that the history shows was applied. For all else that\n" +
			"it says is live, it reads the hosts and prints resource blocks too. One apply then restores the state, runs no command\n" +
			"again and restarts nothing. It leaves out the things of other projects.",
		Example: "  tfsystem recover > recovered.tf\n  tfsystem recover --var-file prod.tfvars > recovered.tf",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return printableError(recoverState(command, &w, &whose))
		},
	}
	w.addFlags(command)
	whose.addFlags(command)
	return command
}

func recoverState(command *cobra.Command, w *workspace, whose *projects) error {
	ctx := command.Context()
	if err := w.load(ctx); err != nil {
		return err
	}
	plan, err := w.plan(ctx)
	if err != nil {
		return err
	}
	direct, _, err := w.open(ctx) // It runs no job.
	if err != nil {
		return err
	}
	log, err := openLog(ctx, direct)
	if err != nil {
		return err
	}
	defer log.Close()
	history, err := takeover.ReadHistory(ctx, log, whose.choice(direct))
	if err != nil {
		return err
	}
	printNotes(command, w.recallRoutes(history))
	return w.write(command, func(writer *takeover.Writer) {
		if writer.Recover(ctx, history, plan); writer.String() == "" && writer.Err() == nil {
			writer.Notes = append(writer.Notes, "The history shows nothing that the state lacks.")
		}
		writer.Notes = append(writer.Notes, leftOut(history.Others)...)
	})
}

// plan is nil if the module has no resources.
func (w *workspace) plan(ctx context.Context) (*tfjson.Plan, error) {
	if len(w.root.Blocks("resource"))+len(w.root.Blocks("module")) == 0 && !w.root.HasJSON {
		return nil, nil
	}
	e, err := w.options.Open(".")
	if err != nil {
		return nil, err
	}
	return e.Plan(ctx, false)
}

// recallRoutes stands in for an inventory that was lost too, and says what to write in a new one.
func (w *workspace) recallRoutes(history *takeover.History) (notes []string) {
	if w.settings["inventory"] != nil {
		return nil
	}
	inventory := map[string]any{}
	for _, host := range history.Hosts {
		address, pool := history.Route(host)
		entry := map[string]any{}
		if address != "" && address != host {
			entry["address"] = address
		}
		if pool != "" && w.settings["queue"] != nil {
			entry["pool"] = pool
		}
		if len(entry) > 0 {
			inventory[host], notes = entry, append(notes, fmt.Sprintf("  %s = %s", hcltext.Key(host), hcltext.Inline(engine.Value(entry))))
		}
	}
	if w.settings["inventory"] = inventory; notes != nil {
		notes = append([]string{"Before the apply, put this in the provider's inventory:"}, notes...)
	}
	return notes
}
