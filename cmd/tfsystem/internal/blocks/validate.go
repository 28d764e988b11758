package blocks

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"terraform.local/tfsystem/cmd/tfsystem/internal/engine"
)

// dropInvalid leaves out what the provider refuses, such as one of two attributes that conflict. No schema shows that, so it
// asks the engine until no error is left. It returns a note for each value that went, unless it was empty.
func (d *draft) dropInvalid(ctx context.Context, e *engine.Engine) (notes []string, err error) {
	for {
		problems, err := e.Validate(ctx, d.withProviders())
		if err != nil || len(problems) == 0 {
			return notes, err
		}
		var dropping []*node
		var unsolved []error
		for _, problem := range problems {
			address, suspects := d.suspects(problem)
			message := strings.TrimSpace(problem.Summary + ": " + problem.Detail)
			switch {
			case len(suspects) == 0:
				unsolved = append(unsolved, errors.New(strings.TrimPrefix(address+": "+message, ": ")))
			case !slices.ContainsFunc(suspects, func(n *node) bool { return slices.Contains(dropping, n) }): // A conflict is reported once for each side.
				least := slices.MinFunc(suspects, func(a, b *node) int { return cmp.Compare(a.importance(), b.importance()) })
				dropping = append(dropping, least)
				if !least.empty {
					notes = append(notes, address+": "+least.name+" is left out. "+message)
				}
			}
		}
		if len(dropping) == 0 {
			return notes, errors.Join(unsolved...)
		}
		for _, n := range dropping {
			n.dropped = true
		}
	}
}

// importance is least for an empty value, which older providers store for what was not set, and next for one that the provider can work out.
func (n *node) importance() int {
	switch {
	case n.empty:
		return 0
	case n.computed:
		return 1
	}
	return 2
}

// mention finds the names of attributes in the errors of both of HashiCorp's libraries for providers.
var mention = regexp.MustCompile("(?:[\"`\\[,.]|conflicts with )([a-z][a-z0-9_]*)")

// suspects lists the optional nodes that an error points to or names, and the instance that they belong to.
func (d *draft) suspects(problem tfjson.Diagnostic) (address string, suspects []*node) {
	if problem.Range == nil {
		return "", nil
	}
	for _, block := range d.blocks {
		trail := block.around(problem.Range.Start.Line)
		if trail == nil {
			continue
		}
		blamed := trail[len(trail)-1]
		near := blamed.kept()
		if len(trail) > 1 {
			near = append(near, trail[len(trail)-2].kept()...)
		}
		suspects = append(suspects, blamed)
		for _, match := range mention.FindAllStringSubmatch(problem.Summary+" "+problem.Detail, -1) {
			if at := slices.IndexFunc(near, func(n *node) bool { return n.name == match[1] }); at >= 0 {
				suspects = append(suspects, near[at])
			}
		}
		return block.name, slices.DeleteFunc(suspects, func(n *node) bool { return !n.optional })
	}
	return "", nil
}
