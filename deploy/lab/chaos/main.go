// Command chaos runs real applies through a cluster while it kills, pauses and cuts off its parts, and then
// judges the promises of docs/guides/guarantees.md from the hosts' own files and logs.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
)

type options struct {
	seed  uint64
	short bool
	// jobs, if set, is the least that the run must come to.
	jobs int
	// without names a safeguard to patch out of the build.
	without string
	engine  string
}

func main() {
	log.SetFlags(0)
	var o options
	flag.Uint64Var(&o.seed, "seed", rand.Uint64N(1_000_000), "picks the faults, their order and their victims")
	flag.BoolVar(&o.short, "short", false, "run the short form")
	flag.IntVar(&o.jobs, "jobs", 0, "go on with faults until the queue has taken so many jobs")
	flag.StringVar(&o.without, "without", "", "build without a `safeguard`, claim or fencing, to see the run fail")
	flag.StringVar(&o.engine, "engine", "terraform", "terraform or tofu")
	flag.Parse()

	// Not SIGPIPE, which a relay gets whenever it writes to a process that was killed.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Stdout, o)
	stop()
	if err != nil {
		log.Fatal("chaos: ", err)
	}
}

// run keeps its folder if it fails, unless it was interrupted.
func run(ctx context.Context, out io.Writer, o options) error {
	dir, err := os.MkdirTemp("", "tfsystem-chaos-")
	if err != nil {
		return err
	}
	if err = build(ctx, dir, o.without); err == nil {
		err = newTrial(out, dir, o).conduct(ctx)
	}
	switch {
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	case err != nil:
		return fmt.Errorf("%w\nthe seed was %d, and the logs are in %s", err, o.seed, dir)
	}
	return errors.Join(err, os.RemoveAll(dir))
}
