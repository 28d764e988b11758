package main

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

func report(out io.Writer, chosen []benchCase, results samples) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	defer table.Flush()
	for _, c := range chosen {
		fmt.Fprintf(table, "\n%s: %s\n", c.name, c.title)
		for _, st := range steps {
			for _, s := range sides {
				if values := results[series(c.name, st, s)]; len(values) > 0 {
					fmt.Fprintf(table, "  %s\t%s\t%s\t%s\n", st, s.title(), st.format(median(values)), spread(values))
				}
			}
		}
		table.Flush()
		targets := slices.Clone(c.targets)
		for _, st := range steps {
			if len(results[series(c.name, st, earlier)]) > 0 {
				targets = append(targets, noSlower(st))
			}
		}
		for _, t := range targets {
			fmt.Fprintf(table, "  %s\t%s\t%s\n", t.step, t.text, t.verdict(c.name, results))
		}
	}
}

func spread(values []float64) string {
	if len(values) == 1 {
		return "one run"
	}
	return fmt.Sprintf("median of %d, from %.2f to %.2f", len(values), slices.Min(values), slices.Max(values))
}
