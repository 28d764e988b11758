package blocks

import (
	"cmp"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// Settle leaves out what the provider refuses, such as one of two attributes that conflict. No schema shows that, so it
// asks the engine until no error is left. It returns a note for each value that went, unless it was empty.
func (d *Draft) Settle(ctx context.Context, validate Validator) (notes []string, err error) {
	for {
		problems, err := validate(ctx, d.whole())
		if err != nil || len(problems) == 0 {
			return notes, err
		}
		var going []*node
		var unmended []error
		for _, problem := range problems {
			address, suspects := d.suspects(problem)
			said := strings.TrimSpace(problem.Summary + ": " + problem.Detail)
			switch {
			case len(suspects) == 0:
				unmended = append(unmended, errors.New(strings.TrimPrefix(address+": "+said, ": ")))
			case !slices.ContainsFunc(suspects, func(n *node) bool { return slices.Contains(going, n) }): // A conflict is told once for each side.
				least := slices.MinFunc(suspects, func(a, b *node) int { return cmp.Compare(a.worth(), b.worth()) })
				if going = append(going, least); !least.empty {
					notes = append(notes, address+": "+least.name+" is left out. "+said)
				}
			}
		}
		if len(going) == 0 {
			return notes, errors.Join(unmended...)
		}
		for _, n := range going {
			n.dropped = true
		}
	}
}

// worth is least for an empty value, which older providers store for what was not set, and next for one that the provider can work out.
func (n *node) worth() int {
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
func (d *Draft) suspects(problem tfjson.Diagnostic) (address string, suspects []*node) {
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
		return d.addresses[block], slices.DeleteFunc(suspects, func(n *node) bool { return !n.optional })
	}
	return "", nil
}
