package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// A trial is one run.
type trial struct {
	options
	form    form
	dir     string
	log     *log.Logger
	began   time.Time
	site    site
	verdict verdict

	// changes counts the writes that the watchers have seen.
	changes atomic.Int64
	modules []*module
	gates   int
	kills   []kill
	// outages are the times without any node.
	outages []span

	mu      sync.Mutex
	applies []*apply
	// faults names those that were inflicted and undone.
	faults []string
}

func newTrial(out io.Writer, dir string, o options) *trial {
	t := &trial{options: o, form: fullForm, dir: dir, log: log.New(out, "", 0), began: time.Now()}
	if o.short {
		t.form = shortForm
	}
	t.form.jobs = cmp.Or(o.jobs, t.form.jobs)
	return t
}

func (t *trial) say(format string, args ...any) {
	t.log.Printf("%s %5.1f s  %s", time.Now().Format(time.TimeOnly), time.Since(t.began).Seconds(), fmt.Sprintf(format, args...))
}

// conduct judges what there is even if the run could not be finished.
func (t *trial) conduct(ctx context.Context) (err error) {
	defer func() { err = errors.Join(err, t.site.close(t.dir)) }()
	if err := t.site.open(ctx, t.dir, t.form); err != nil {
		return err
	}
	if err := t.addModules(); err != nil {
		return err
	}
	t.say("seed %d: %d nodes, %d workers, %d hosts, %d applies at a time", t.seed, len(t.site.Nodes), t.form.workers, len(t.site.allHosts()), len(t.modules))
	stopWatching, err := t.watchHosts()
	if err != nil {
		return err
	}
	err = errors.Join(t.work(ctx), stopWatching(), t.site.Crashes())
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		for _, worker := range t.site.Workers {
			worker.Dump()
		}
	}
	t.say("judging")
	err = errors.Join(err, t.judgeHosts(), t.judgeSystemAtEnd(), t.judgeQueue(ctx), t.judgeNodes(ctx))
	t.say("judged")
	return errors.Join(err, t.verdict.announce(t.log.Writer()))
}

const plainPrefix = "plain"

// addModules adds those that are applied round after round.
func (t *trial) addModules() error {
	add := func(name string, work workload, targets []*host, spelling int) error {
		hosts := map[string]*host{}
		for _, h := range targets {
			hosts[h.names[spelling%len(h.names)]] = h
		}
		return t.addModule(&module{name: name, hosts: hosts, workload: work})
	}
	for i := range t.form.modules {
		if err := add(fmt.Sprint("module", i+1), t.form.workload, t.site.hosts, i); err != nil {
			return err
		}
	}
	for i := range t.form.plainModules {
		if err := add(fmt.Sprint(plainPrefix, i+1), t.form.plainWork, t.site.plainHosts, 0); err != nil {
			return err
		}
	}
	return nil
}

// work keeps the modules applying for as long as there are faults.
func (t *trial) work(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	var calm atomic.Bool
	for _, m := range t.modules {
		group.Go(func() error { return t.keepApplying(ctx, m, &calm) })
	}
	group.Go(func() error {
		defer calm.Store(true)
		return t.wreak(ctx)
	})
	return group.Wait()
}

// wreak plays a whole deal, and then further acts until the form has its jobs.
func (t *trial) wreak(ctx context.Context) error {
	d := newDice(t.seed)
	for deals := 0; ; deals++ {
		for _, a := range t.form.deal(d) {
			accepted, _, err := t.site.Jobs(ctx)
			if err != nil || deals > 0 && accepted >= t.form.jobs {
				return err
			}
			t.say("%d jobs so far", accepted)
			if err := t.play(ctx, a); err != nil {
				return err
			}
		}
	}
}

// keepApplying ends with an apply that met no fault, and an empty plan.
func (t *trial) keepApplying(ctx context.Context, m *module, calm *atomic.Bool) error {
	for {
		wasCalm := calm.Load()
		a, err := t.apply(ctx, m)
		if err != nil {
			return err
		}
		if a.errors == "" && wasCalm {
			break
		}
		if wasCalm {
			return fmt.Errorf("%s still fails without faults:\n%s", m.name, a.errors)
		}
	}
	plan, empty, err := m.run(ctx, "plan", "-detailed-exitcode")
	if err == nil {
		t.verdict.expect(noJobLost, empty, "the plan after the last apply of %s is not empty:\n%.2000s", m.name, plan)
	}
	return err
}

func (t *trial) apply(ctx context.Context, m *module) (*apply, error) {
	a, err := m.apply(ctx)
	if err != nil {
		return nil, err
	}
	t.judgeFiles(a)
	t.judgeSystem(a)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.applies = append(t.applies, a)
	return a, nil
}

// mustApply is for an apply whose host stays within reach.
func (t *trial) mustApply(ctx context.Context, m *module) error {
	a, err := t.apply(ctx, m)
	if err == nil {
		t.verdict.expect(noNeedlessFailure, a.errors == "", "%s failed, though its host could be reached: %s", m.name, a.errors)
	}
	return err
}
