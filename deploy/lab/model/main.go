// Command model applies random edits of two root modules to real hosts, among faults and foreign writes.
// After each it judges the rules of docs/guides/lifecycle.md from the hosts' own files.
package main

import (
	"context"
	"flag"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
)

type options struct {
	seed  uint64
	steps int
	// parallel is how many episodes run side by side.
	parallel int
	engine   string
	// provider is a program to test in place of a build of the checkout.
	provider string
	verbose  bool
}

func main() {
	log.SetFlags(0)
	var o options
	flag.Uint64Var(&o.seed, "seed", rand.Uint64N(1_000_000), "picks the edits and faults of the first episode; each further one takes the next number")
	flag.IntVar(&o.steps, "steps", 2000, "how many edits to apply in all")
	flag.IntVar(&o.parallel, "parallel", 3, "how many episodes to run side by side")
	flag.StringVar(&o.engine, "engine", "terraform", "terraform or tofu")
	flag.StringVar(&o.provider, "provider", "", "test this `program` in place of a build of the checkout")
	flag.BoolVar(&o.verbose, "v", false, "print each step")
	flag.Parse()
	if o.steps < 1 || o.parallel < 1 {
		log.Fatal("model: -steps and -parallel must be at least 1")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Stdout, o)
	stop()
	if err != nil {
		log.Fatal("model: ", err)
	}
}
