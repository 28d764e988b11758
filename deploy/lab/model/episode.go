package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// An episode is a script on hosts of its own.
type episode struct {
	*runner
	seed  uint64
	dir   string
	hosts []*host
	// history has the steps that held, and current the configuration and output of the one in hand.
	history, current bytes.Buffer
	// usualChanges is how long an apply takes from its first change, as a moving average.
	usualChanges time.Duration
}

// runEpisode prints all about a failure, keeps the episode's folder, and returns a summary.
func (r *runner) runEpisode(ctx context.Context, seed uint64, edits int) error {
	e := &episode{runner: r, seed: seed, dir: filepath.Join(r.dir, fmt.Sprint(seed)), usualChanges: 200 * time.Millisecond}
	defer e.close()
	if err := e.open(ctx); err != nil {
		return fmt.Errorf("seed %d: %w", seed, err)
	}
	script := drawScript(seed, edits)
	for i, s := range script {
		title := fmt.Sprintf("seed %d, step %d: %v", seed, i+1, s)
		began := time.Now()
		err := e.runStep(ctx, s, i == len(script)-1)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err != nil {
			return e.fail(title, edits, err)
		}
		fmt.Fprintf(&e.history, "=== %s\n", title)
		e.history.Write(e.current.Bytes())
		e.current.Reset()
		e.countStep(s)
		if r.verbose {
			r.out.Printf("%5.1f s  %s", time.Since(began).Seconds(), title)
		}
	}
	r.out.Printf("seed %d: %d steps and the destroy held", seed, edits)
	return os.RemoveAll(e.dir)
}

func (e *episode) open(ctx context.Context) error {
	var sshConfig string
	for i := range hostCount {
		h, err := startHost(ctx, i)
		if err != nil {
			return err
		}
		e.hosts = append(e.hosts, h)
		sshConfig += h.ClientConfig(hostName(i)+" "+hostAlias(i), h.KeyFile)
	}
	return errors.Join(
		writeFile(filepath.Join(e.dir, ".ssh", "config"), sshConfig),
		writeFile(filepath.Join(e.dir, ".terraformrc"), fmt.Sprintf(cliConfig, e.binDir())),
	)
}

func (e *episode) close() {
	for _, h := range e.hosts {
		if err := h.Close(); err != nil {
			e.out.Printf("seed %d: %v", e.seed, err)
		}
	}
}

func (e *episode) countStep(s step) {
	if s.destroy {
		return
	}
	e.tally.add(stepsHeld)
	e.tally.add(s.edit)
	for _, r := range s.touched() {
		e.tally.add(r.kind.event())
	}
}

// fail saves the hosts' files, as the hosts end with the episode.
func (e *episode) fail(title string, edits int, cause error) error {
	report := fmt.Sprintf("=== FAILED %s\n%s\n--- %s\n%v\n", title, &e.current, title, cause)
	err := writeFile(filepath.Join(e.dir, "steps.log"), e.history.String()+report)
	for _, h := range e.hosts {
		err = errors.Join(err, h.save(filepath.Join(e.dir, hostName(h.index))))
	}
	e.out.Printf("%sThe earlier steps, both modules and the hosts' files are in %s. To repeat: make model SEED=%d STEPS=%d ENGINE=%s\n\n",
		report, e.dir, e.seed, edits, e.engine)
	firstLine, _, _ := strings.Cut(cause.Error(), "\n")
	return errors.Join(fmt.Errorf("%s\n    %s", title, firstLine), err)
}

func (h *host) save(dir string) error {
	now, err := h.read()
	for name, e := range now {
		if e.mode.IsRegular() {
			err = errors.Join(err, writeFile(filepath.Join(dir, name), e.content))
		}
	}
	return errors.Join(err, writeFile(dir+".txt", now.String()), writeFile(dir+"-sshd.log", h.SSHDLog()))
}
