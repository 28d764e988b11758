package schedule_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"terraform.local/tfsystem/worker/internal/schedule"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// probe is a task that runs until the test ends it.
type probe struct {
	host, thing, group string
	ctx                context.Context
	cancel             context.CancelFunc
	end                chan struct{}
	calls              atomic.Int32
	returned           atomic.Bool
}

func (p *probe) run() {
	p.calls.Add(1)
	if p.ctx.Err() == nil {
		<-p.end
	}
	p.returned.Store(true)
}

func (p *probe) waiting() bool { return p.calls.Load() == 0 }
func (p *probe) running() bool { return !p.waiting() && !p.returned.Load() }

func add(s *schedule.Scheduler, host, thing, group string) *probe {
	p := &probe{host: host, thing: thing, group: group, end: make(chan struct{}, 1)}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	s.Add(p.ctx, schedule.Task{Host: host, Key: thing, Group: group, Run: p.run})
	return p
}

func drain(s *schedule.Scheduler, probes []*probe) {
	for _, p := range probes {
		close(p.end)
	}
	s.Wait()
}

// check holds after any step. probes are in the order they were added.
func check(limits schedule.Limits, probes []*probe) error {
	running := map[string]int{}
	for _, p := range probes {
		if p.running() {
			running[p.host]++
		}
	}
	for i, p := range probes {
		blocked := p.thing != "" && slices.ContainsFunc(probes[:i], func(earlier *probe) bool {
			return earlier.host == p.host && earlier.thing == p.thing && (p.group == "" || earlier.group != p.group) && !earlier.returned.Load()
		})
		switch {
		case p.calls.Load() > 1:
			return fmt.Errorf("task %d ran twice", i)
		case running[p.host] > limits.Most:
			return fmt.Errorf("%s runs %d tasks", p.host, running[p.host])
		case p.running() && blocked:
			return fmt.Errorf("task %d runs before an earlier one for its thing has ended", i)
		case p.waiting() && p.ctx.Err() != nil:
			return fmt.Errorf("task %d is canceled and still waits", i)
		case p.waiting() && !blocked && running[p.host] < limits.Least:
			return fmt.Errorf("task %d waits though its host has room", i)
		}
	}
	return nil
}

func TestAnyOrderOfEventsKeepsTheRules(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) {
			least := rapid.IntRange(1, 3).Draw(t, "least")
			limits := schedule.Limits{Least: least, Most: rapid.IntRange(least, 4).Draw(t, "most"), Total: rapid.IntRange(1, 12).Draw(t, "total")}
			s := schedule.New(limits)
			var probes []*probe
			defer func() { drain(s, probes) }()
			for range rapid.IntRange(20, 120).Draw(t, "steps") {
				running := slices.DeleteFunc(slices.Clone(probes), func(p *probe) bool { return !p.running() })
				switch step := rapid.SampledFrom([]string{"add", "add", "add", "end", "cancel"}).Draw(t, "step"); {
				case step == "end" && len(running) > 0:
					running[rapid.IntRange(0, len(running)-1).Draw(t, "ended")].end <- struct{}{}
				case step == "cancel" && len(probes) > 0:
					probes[len(probes)-1-rapid.IntRange(0, len(probes)-1).Draw(t, "canceled")].cancel()
				default:
					host := rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "host")
					thing := rapid.SampledFrom([]string{"", "/x", "/y", "/z"}).Draw(t, "thing")
					probes = append(probes, add(s, host, thing, rapid.SampledFrom([]string{"", "", "g", "g", "h"}).Draw(t, "group")))
				}
				synctest.Wait()
				if err := check(limits, probes); err != nil {
					t.Fatal(err)
				}
			}
		})
	})
}

func TestBusyHostsShareTheTotal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := schedule.New(schedule.Limits{Least: 1, Most: 8, Total: 40})
		var probes []*probe
		for range 8 {
			for host := range 10 {
				probes = append(probes, add(s, fmt.Sprint(host), "", ""))
			}
		}
		late := add(s, "late", "", "")
		defer drain(s, append(probes, late))
		synctest.Wait()
		if count := len(slices.DeleteFunc(slices.Clone(probes), (*probe).waiting)); count != 40 || !late.running() {
			t.Errorf("%d tasks run, and that of a late host: %v", count, late.running())
		}
	})
}
