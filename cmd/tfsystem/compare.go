package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"github.com/spf13/cobra"

	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/cmd/tfsystem/internal/inverse"
	"terraform.local/tfsystem/cmd/tfsystem/internal/module"
	"terraform.local/tfsystem/schemas"
)

// foundDifferences is also the status of a plan with -detailed-exitcode that has changes.
const foundDifferences exitStatus = 2

type comparer struct {
	options                           engine.Options
	write, refresh, json, showPrivate bool

	engine  *engine.Engine
	schemas *tfjson.ProviderSchemas
}

func newCompareCommand() *cobra.Command {
	var c comparer
	command := &cobra.Command{
		Use:   "compare",
		Short: "Show how the configuration must change to match the hosts, and change it",
		Long: "Lists each attribute whose configuration differs from what is there, for any provider, and prints the edit as a diff.\n" +
			"It changes no host and no state. It exits with 0 if nothing differs, 2 if something does, and 1 on an error.",
		Example: "  tfsystem compare\n  tfsystem compare --write --var-file prod.tfvars",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return printableError(c.run(command)) },
	}
	c.options.AddFlags(command.Flags())
	c.options.AddPlanFlags(command.Flags())
	command.Flags().BoolVar(&c.write, "write", false, "make the edits, plan again, and take them back unless they did their job")
	command.Flags().BoolVar(&c.refresh, "refresh", true, "ask the hosts; with --refresh=false, compare with the state alone")
	command.Flags().BoolVar(&c.json, "json", false, "print one JSON object for each difference, and no diff")
	addShowPrivateFlag(command, &c.showPrivate)
	return command
}

func (c *comparer) run(command *cobra.Command) (err error) {
	if c.engine, err = c.options.Open("."); err != nil {
		return err
	}
	comparison, err := c.compare(command.Context(), false)
	if err == nil && c.showPrivate && comparison.HasPrivate() {
		comparison, err = c.reveal(command, comparison)
	}
	if err != nil {
		return err
	}
	if err := c.print(command.OutOrStdout(), comparison); err != nil {
		return err
	}
	switch edits := comparison.Edits(); {
	case len(comparison.Differences) == 0:
		printNotes(command, []string{"Nothing differs."})
		return nil
	case len(edits) == 0:
	case c.write:
		return c.edit(command, comparison)
	default:
		printNotes(command, []string{"To make these edits, run it again with --write."})
	}
	return foundDifferences
}

// reveal plans again, since a plan that shows private content does not say which that is.
func (c *comparer) reveal(command *cobra.Command, concealed *inverse.Comparison) (*inverse.Comparison, error) {
	revealed, err := c.compare(command.Context(), true)
	if err != nil {
		return nil, err
	}
	revealed.MarkPrivate(concealed)
	return revealed, makeOutputPrivate(command)
}

func (c *comparer) compare(ctx context.Context, reveal bool) (*inverse.Comparison, error) {
	c.engine.Env = []string{schemas.ShowPrivateVariable + "="}
	if reveal {
		c.engine.Env = []string{schemas.ShowPrivateVariable + "=1"}
	}
	root, err := module.Load(".", c.engine.ReadsTofuFiles())
	if err != nil {
		return nil, err
	}
	plan, err := c.engine.Plan(ctx, c.refresh)
	if err == nil && c.schemas == nil {
		c.schemas, err = c.engine.Schemas(ctx)
	}
	if err != nil {
		return nil, err
	}
	return inverse.Compare(root, plan, c.schemas)
}

func (c *comparer) print(out io.Writer, comparison *inverse.Comparison) error {
	if c.json {
		lines := newListing(out, true)
		for _, d := range comparison.Differences {
			if err := lines.add(d); err != nil {
				return err
			}
		}
		return lines.flush()
	}
	var page strings.Builder
	page.WriteString(linesOf(comparison.Differences))
	for _, edit := range comparison.Edits() {
		diff, err := edit.Diff()
		if err != nil {
			return err
		}
		page.WriteString("\n" + diff)
	}
	_, err := io.WriteString(out, engine.Printable(page.String()))
	return err
}

func linesOf(differences []*inverse.Difference) string {
	var lines strings.Builder
	for _, d := range differences {
		fmt.Fprintln(&lines, d)
	}
	return lines.String()
}

// edit also takes the edits back if it is interrupted.
func (c *comparer) edit(command *cobra.Command, comparison *inverse.Comparison) error {
	edits := comparison.Edits()
	undo, err := inverse.Write(edits)
	if err != nil {
		return err
	}
	later, err := c.compare(command.Context(), false)
	if err == nil {
		if unmet := comparison.Unmet(later); unmet != nil {
			err = errors.New("the next plan would still change these:\n" + strings.TrimSpace(linesOf(unmet)))
		}
	}
	if err != nil {
		failure := undo()
		if failure != nil {
			printNotes(command, strings.Split("An edit could not be taken back: "+failure.Error(), "\n"))
		}
		return cmp.Or(failure, fmt.Errorf("every file is as it was, since after the edits %w", err))
	}
	for _, edit := range edits {
		printNotes(command, []string{"Edited " + edit.Path() + "."})
		if edit.Private {
			printNotes(command, []string{"It now holds private content, so only its owner may read it. " + privateAdvice})
		}
	}
	if len(later.Differences) == 0 {
		printNotes(command, []string{"Nothing differs now."})
		return nil
	}
	printNotes(command, strings.Split("This still differs:\n"+strings.TrimSpace(linesOf(later.Differences)), "\n"))
	return foundDifferences
}
