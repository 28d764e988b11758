// Command bench runs the same work through this provider and its yardsticks, on throwaway hosts,
// and says which targets are met. docs/performance.md explains the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

type options struct {
	runs int
	// without names the sides to leave out.
	without []side
	engine  string
	// provider is the program to measure. By default it is built from the checkout.
	provider string
	// against is a commit to measure beside it.
	against string
	// profiles is a folder for the provider's profiles.
	profiles      string
	samples, plot string
}

// otherSides can be left out.
var otherSides = []side{ansible, bareSFTP, floor, script, shared}

func main() {
	log.SetFlags(0)
	log.SetPrefix("bench: ")
	var o options
	flag.IntVar(&o.runs, "runs", 3, "how often to measure each side; 0 only reports on -samples")
	flag.Func("without", "leave out a `side`: ansible, sftp, floor, script or shared; may be repeated", func(name string) error {
		if !slices.Contains(otherSides, side(name)) {
			return errors.New("want ansible, sftp, floor, script or shared")
		}
		o.without = append(o.without, side(name))
		return nil
	})
	flag.BoolFunc("alone", "leave out all sides but this provider", func(string) error {
		o.without = slices.Clone(otherSides)
		return nil
	})
	flag.StringVar(&o.engine, "engine", "terraform", "terraform or tofu")
	flag.StringVar(&o.provider, "provider", "", "measure this `program`, in place of one built from the checkout")
	flag.StringVar(&o.against, "against", "", "where a case can, measure this `commit` too")
	flag.StringVar(&o.profiles, "profiles", "", "write the CPU and heap profile of each provider process to this `folder`")
	flag.StringVar(&o.samples, "samples", "", "add the measurements to this `file`, and report on all that it holds")
	flag.StringVar(&o.plot, "plot", "", "draw the medians in this SVG `file`")
	flag.Usage = usage
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	chosen, err := choose(flag.Args())
	if err == nil {
		err = run(ctx, os.Stdout, o, chosen)
	}
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func usage() {
	out := flag.CommandLine.Output()
	fmt.Fprint(out, "Usage: bench [FLAG...] [CASE...]\n\nCases, by default all:\n")
	for _, c := range cases {
		fmt.Fprintf(out, "  %-14s%s\n", c.name, c.title)
	}
	fmt.Fprint(out, "\nFlags:\n")
	flag.PrintDefaults()
}

func choose(names []string) (chosen []benchCase, err error) {
	if len(names) == 0 {
		return cases, nil
	}
	for _, name := range names {
		i := slices.IndexFunc(cases, func(c benchCase) bool { return c.name == name })
		if i < 0 {
			return nil, fmt.Errorf("no case is called %q; -help lists them", name)
		}
		chosen = append(chosen, cases[i])
	}
	return chosen, nil
}

// run fails if some work went wrong. A missed target is only reported.
func run(ctx context.Context, out io.Writer, o options, chosen []benchCase) error {
	results, err := loadSamples(o.samples)
	if err != nil {
		return err
	}
	if o.runs > 0 {
		err = errors.Join(measure(ctx, o, chosen, results), results.save(o.samples))
	}
	report(out, chosen, results)
	if err == nil && o.plot != "" {
		err = os.WriteFile(o.plot, plot(chosen, results), 0o644)
	}
	return err
}

func measure(ctx context.Context, o options, chosen []benchCase, results samples) (err error) {
	r := rig{options: o, results: results}
	if r.dir, err = os.MkdirTemp("", "tfsystem-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.dir)) }()
	if err := r.prepare(ctx); err != nil {
		return err
	}
	for _, c := range chosen {
		r.caseName = c.name
		if err := c.measure(ctx, &r); ctx.Err() != nil {
			return errors.New("interrupted")
		} else if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
	}
	return nil
}
