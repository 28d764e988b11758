package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"time"
)

const (
	// episodeSteps is how many edits one set of hosts sees.
	episodeSteps = 40
	// longForm is the number of steps from which a run must have met every kind of edit and fault.
	longForm = 1000
)

// A runner has what the episodes of a run share.
type runner struct {
	options
	dir   string
	out   *log.Logger
	tally tally
}

// run keeps its folder if it fails, unless it was interrupted.
func run(ctx context.Context, out io.Writer, o options) error {
	dir, err := os.MkdirTemp("", "tfsystem-model-")
	if err != nil {
		return err
	}
	r := &runner{options: o, dir: dir, out: log.New(out, "", 0)}
	if err = r.installProvider(ctx); err == nil {
		err = r.runEpisodes(ctx)
	}
	switch {
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	case err != nil:
		return fmt.Errorf("%w\nthe seed was %d, and the logs are in %s", err, o.seed, dir)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

func (r *runner) binDir() string { return filepath.Join(r.dir, "bin") }

func (r *runner) installProvider(ctx context.Context) error {
	if err := os.Mkdir(r.binDir(), 0o700); err != nil {
		return err
	}
	program := filepath.Join(r.binDir(), "terraform-provider-system")
	if r.provider != "" {
		content, err := os.ReadFile(r.provider)
		if err != nil {
			return err
		}
		return os.WriteFile(program, content, 0o700)
	}
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", program, "terraform.local/tfsystem/cmd/terraform-provider-system")
	if said, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("building the provider: %w\n%s", err, said)
	}
	return nil
}

// runEpisodes goes on after one fails, so that a long run finds all that it can.
func (r *runner) runEpisodes(ctx context.Context) error {
	r.out.Printf("seed %d: %d steps on %s", r.seed, r.steps, r.engine)
	began := time.Now()
	failures := make([]error, (r.steps+episodeSteps-1)/episodeSteps)
	slots := make(chan struct{}, r.parallel)
	var running sync.WaitGroup
	for i := range failures {
		slots <- struct{}{}
		if ctx.Err() != nil {
			break
		}
		running.Go(func() {
			failures[i] = r.runEpisode(ctx, r.seed+uint64(i), min(episodeSteps, r.steps-i*episodeSteps))
			<-slots
		})
	}
	running.Wait()

	held, took := r.tally.count(stepsHeld), time.Since(began)
	r.out.Printf("\n%s\n%d steps held in %s, %.2f s each", &r.tally, held, took.Round(time.Second), took.Seconds()/float64(max(held, 1)))
	if missing := r.tally.missing(); r.steps >= longForm && len(missing) > 0 {
		failures = append(failures, fmt.Errorf("these never occurred: %q", missing))
	}
	return errors.Join(failures...)
}
