// Package compare runs tfsystem compare: it plans, prints how the configuration differs, and makes and checks the edits.
package compare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
	"terraform.local/tfsystem/cmd/tfsystem/internal/inverse"
	"terraform.local/tfsystem/cmd/tfsystem/internal/module"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas"
)

// Options are the command's flags.
type Options struct {
	Engine                            engine.Options
	Write, Refresh, JSON, ShowPrivate bool
}

type comparer struct {
	Options
	out     *output.Console
	engine  *engine.Engine
	schemas *tfjson.ProviderSchemas
}

// Run reports whether anything still differs at its end.
func (o Options) Run(ctx context.Context, out *output.Console) (differs bool, err error) {
	c := comparer{Options: o, out: out}
	if c.engine, err = o.Engine.Find(); err != nil {
		return false, err
	}
	comparison, err := c.compare(ctx, false)
	if err == nil && c.ShowPrivate && comparison.HasPrivate() {
		comparison, err = c.reveal(ctx, comparison)
	}
	if err == nil {
		err = c.print(comparison)
	}
	switch {
	case err != nil:
		return false, err
	case len(comparison.Differences) == 0:
		out.Note("Nothing differs.")
		return false, nil
	case len(comparison.Edits()) == 0:
	case c.Write:
		return c.edit(ctx, comparison)
	default:
		out.Note("To make these edits, run it again with --write.")
	}
	return true, nil
}

// reveal plans again, since a plan that shows private content does not say which that is.
func (c *comparer) reveal(ctx context.Context, concealed *inverse.Comparison) (*inverse.Comparison, error) {
	revealed, err := c.compare(ctx, true)
	if err != nil {
		return nil, err
	}
	revealed.MarkPrivate(concealed)
	return revealed, c.out.MakePrivate()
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
	plan, err := c.engine.Plan(ctx, c.Refresh)
	if err == nil && c.schemas == nil {
		c.schemas, err = c.engine.Schemas(ctx)
	}
	if err != nil {
		return nil, err
	}
	return inverse.Compare(root, plan, c.schemas)
}

func (c *comparer) print(comparison *inverse.Comparison) error {
	if c.JSON {
		for _, d := range comparison.Differences {
			c.out.JSON(d)
		}
		return c.out.Err()
	}
	fmt.Fprint(c.out, output.EscapeText(linesOf(comparison.Differences)))
	for _, edit := range comparison.Edits() {
		diff, err := edit.Diff()
		if err != nil {
			return err
		}
		fmt.Fprint(c.out, "\n", output.EscapeText(diff))
	}
	return c.out.Err()
}

func linesOf(differences []*inverse.Difference) string {
	var lines strings.Builder
	for _, d := range differences {
		fmt.Fprintln(&lines, d)
	}
	return lines.String()
}

// edit also takes the edits back if it is interrupted.
func (c *comparer) edit(ctx context.Context, comparison *inverse.Comparison) (differs bool, _ error) {
	edits := comparison.Edits()
	undo, err := inverse.Write(edits)
	if err != nil {
		return false, err
	}
	later, err := c.compare(ctx, false)
	if err == nil {
		if unmet := comparison.Unmet(later); unmet != nil {
			err = errors.New("the next plan would still change these:\n" + strings.TrimSpace(linesOf(unmet)))
		}
	}
	if err != nil {
		failure := undo()
		if failure != nil {
			c.out.Note(strings.Split("An edit could not be taken back: "+failure.Error(), "\n")...)
		}
		return false, cmp.Or(failure, fmt.Errorf("every file is as it was, since after the edits %w", err))
	}
	for _, edit := range edits {
		c.out.Note("Edited " + edit.Path() + ".")
		if edit.Private {
			c.out.Note("It now holds private content, so only its owner may read it. " + output.PrivateAdvice)
		}
	}
	if len(later.Differences) == 0 {
		c.out.Note("Nothing differs now.")
		return false, nil
	}
	c.out.Note(strings.Split("This still differs:\n"+strings.TrimSpace(linesOf(later.Differences)), "\n")...)
	return true, nil
}
