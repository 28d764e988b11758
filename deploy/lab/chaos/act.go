package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// stallAfter is how long the hosts may see too little happen while no fault is at work.
const stallAfter = 2 * time.Minute

// A kill is the end of a worker while all else was well.
type kill struct {
	pid int
	at  time.Time
}

type span struct{ began, ended time.Time }

func (s span) overlaps(other span) bool {
	return s.began.Before(other.ended) && other.began.Before(s.ended)
}

// recuperate waits until the cluster is whole, and the hosts have then seen some changes.
func (t *trial) recuperate(ctx context.Context, changes int) error {
	for _, k := range t.kills {
		// Another fault would be counted against the takeover.
		if err := sleep(ctx, time.Until(k.at.Add(takeoverLimit))); err != nil {
			return err
		}
	}
	if err := errors.Join(t.site.AwaitNodes(ctx), t.site.AwaitWorkers(ctx)); err != nil {
		return err
	}
	goal := t.changes.Load() + int64(changes)
	return await(ctx, "the applies to go on", func() bool { return t.changes.Load() >= goal })
}

func (t *trial) play(ctx context.Context, a act) error {
	if err := t.recuperate(ctx, a.lull); err != nil {
		return err
	}
	first, v, note := a.strikes[0], t.pick(a.strikes[0].victim), ""
	endure := func() error { return sleep(ctx, first.lasts) }
	if a.aim != unaimed {
		held, err := t.hold(ctx, a.aim, v.host)
		if err != nil {
			return err
		}
		v.worker, note = held.worker, fmt.Sprintf(" during %s on %s", a.aim.name, v.host)
		endure = func() error { return t.release(ctx, held) }
	}
	if first.fault == killWorker && len(a.strikes) == 1 {
		t.kills = append(t.kills, kill{v.worker.PID(), time.Now()})
	}
	var faults errgroup.Group
	faults.Go(func() error { return t.inflict(ctx, first.fault, v, note, endure) })
	for _, s := range a.strikes[1:] {
		faults.Go(func() error {
			if err := sleep(ctx, s.after); err != nil {
				return err
			}
			return t.inflict(ctx, s.fault, t.pick(s.victim), "", func() error { return sleep(ctx, s.lasts) })
		})
	}
	return faults.Wait()
}

func (t *trial) pick(n int) victims {
	s := &t.site
	return victims{s, t, s.Workers[n%len(s.Workers)], s.Nodes[n%len(s.Nodes)], s.hosts[n%len(s.hosts)]}
}

func (t *trial) inflict(ctx context.Context, f *fault, v victims, note string, endure func() error) error {
	name := strings.NewReplacer("WORKER", v.worker.Name, "NODE", v.node.Name, "HOST", v.host.String()).Replace(f.name)
	t.say("%s%s", name, note)
	began := time.Now()
	err := errors.Join(f.harm(ctx, v), endure(), f.heal(ctx, v))
	if err == nil && f == killNodes {
		err = t.site.AwaitNodes(ctx)
		t.outages = append(t.outages, span{began, time.Now()})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	t.say("  undone: %s", name)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.faults = append(t.faults, f.name)
	return nil
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

func await(ctx context.Context, what string, done func() bool) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, stallAfter, fmt.Errorf("waited %v for %s", stallAfter, what))
	defer cancel()
	for err == nil && !done() {
		err = sleep(ctx, 20*time.Millisecond)
	}
	return err
}
