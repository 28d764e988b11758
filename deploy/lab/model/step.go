package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// triesAfterFault is how many applies it may take to recover.
const triesAfterFault = 3

func (e *episode) runStep(ctx context.Context, s step, last bool) error {
	if err := e.writeForeign(s); err != nil {
		return err
	}
	was, err := e.readHosts()
	if err != nil {
		return err
	}
	if s.refusal != nil {
		if err := e.tryRefusal(ctx, s); err != nil {
			return err
		}
	}
	configured := s.after
	if s.destroy {
		configured = s.before
	}
	if err := e.configure(s, configured, renderMoved(s.moved.from, s.moved.to)); err != nil {
		return err
	}
	if err := e.applyLimited(ctx, s); err != nil {
		return err
	}
	if err := e.apply(ctx, s); err != nil {
		return err
	}
	if err := e.judgeHosts(s, was, last); err != nil {
		return err
	}
	return e.judgePlans(ctx, s)
}

func (e *episode) engineIn(module int) engine {
	return engine{program: e.engine, dir: filepath.Join(e.dir, moduleNames[module]), env: engineEnv(e.dir), log: &e.current}
}

func (e *episode) writeForeign(s step) error {
	for _, w := range s.writes {
		written, err := e.hosts[w.host].write(w, s)
		if err != nil {
			return err
		}
		if written {
			e.tally.add(string(w.kind))
			fmt.Fprintf(&e.current, "[wrote %v]\n", w)
		}
	}
	return nil
}

func (e *episode) configure(s step, m module, more string) error {
	dir, text := e.engineIn(s.module).dir, render(m, s.warn, e.hosts[0].Port)+more
	fmt.Fprintf(&e.current, "$ cat %s/main.tf\n%s", moduleNames[s.module], text)
	return errors.Join(writeFile(filepath.Join(dir, "main.tf"), text), writeSources(dir, m))
}

func (e *episode) tryRefusal(ctx context.Context, s step) error {
	if err := e.configure(s, s.refusal.module, ""); err != nil {
		return err
	}
	p, err := e.engineIn(s.module).run(ctx, "apply", "-auto-approve")
	if err != nil || p.exitCode == 0 && s.refusal.optional {
		return err
	}
	if p.exitCode == 0 || !regexp.MustCompile("Error: .*"+s.refusal.saying).MatchString(p.said()) {
		return fmt.Errorf("the apply should have failed with %q", s.refusal.saying)
	}
	if s.moved.from != "" {
		e.tally.add(movedAsked)
	}
	return nil
}

var limitRefusal = regexp.MustCompile(`cannot be put off|matches no host`)

// applyLimited must leave the other hosts as they are, records included. The apply that follows has to catch up.
func (e *episode) applyLimited(ctx context.Context, s step) error {
	if s.limited == 0 {
		return nil
	}
	was, err := e.readHosts()
	if err != nil {
		return err
	}
	tf := e.engineIn(s.module)
	tf.env = append(tf.env, fmt.Sprintf("TFSYSTEM_LIMIT=w??%d", s.limited.members()[0]+1))
	p, err := tf.run(ctx, "apply", "-auto-approve")
	switch {
	case err != nil:
		return err
	case p.exitCode == 0:
		e.tally.add(limitedApply)
	case !limitRefusal.MatchString(p.said()) || !p.changingSince.IsZero():
		return errors.New("the apply with a limit failed")
	}
	now, err := e.readHosts()
	for _, host := range (allHosts &^ s.limited).members() {
		if changed := differences(was[host], now[host], func(a, b entry) bool { return a == b }); err == nil && len(changed) > 0 {
			return fmt.Errorf("%s is outside the limit, and %q changed", hostName(host), changed)
		}
	}
	return err
}

func (e *episode) readHosts() (all [hostCount]snapshot, err error) {
	for i, h := range e.hosts {
		if all[i], err = h.read(); err != nil {
			break
		}
	}
	return all, err
}

// apply gets the step's configuration applied. Only a fault excuses a failure.
func (e *episode) apply(ctx context.Context, s step) error {
	tf := e.engineIn(s.module)
	plain := []string{"apply", "-auto-approve"}
	if s.destroy {
		plain = append(plain, "-destroy")
	}
	first := slices.Clone(plain)
	if s.replace != "" {
		first = append(first, "-replace="+s.replace)
	}
	faulty := tf
	if s.fault.stopsHost() {
		faulty.env = append(faulty.env, "TF_VAR_connect_timeout=2s")
	}
	if s.savedPlan {
		if err := e.succeed(ctx, faulty, 1, append([]string{"plan", "-out=saved.plan"}, first[2:]...)); err != nil {
			return err
		}
		e.tally.add(savedPlans)
		first = []string{"apply", "saved.plan"}
	}
	if s.fault.kind == "" {
		return e.succeed(ctx, tf, 1, first)
	}
	missed, err := e.applyUnderFault(ctx, faulty, s.fault, first)
	if missed || err != nil {
		return err
	}
	return e.succeed(ctx, tf, triesAfterFault, plain)
}

func (e *episode) succeed(ctx context.Context, tf engine, tries int, args []string) error {
	var failure string
	for range tries {
		p, err := tf.run(ctx, args...)
		if err != nil {
			return err
		}
		if p.exitCode == 0 {
			if tries == 1 && !p.changingSince.IsZero() {
				e.usualChanges += (min(time.Since(p.changingSince), 2*e.usualChanges) - e.usualChanges) / 4
			}
			return nil
		}
		_, failure, _ = strings.Cut(p.said(), "Error: ")
	}
	return fmt.Errorf("%s failed: %.200s", args[0], failure)
}

func (e *episode) judgeHosts(s step, was [hostCount]snapshot, last bool) error {
	var breaches []string
	for i, h := range e.hosts {
		now, err := h.read()
		if err != nil {
			return err
		}
		if s.fault.kills() {
			h.abandoned = append(h.abandoned, now.emptyLocks()...)
		} else if s.fault.stopsHost() && s.replace != "" {
			h.stale = append(h.stale, now.emptyLocks()...)
		}
		j := judge{step: s, host: i, initial: h.initial, was: was[i], now: now, foreign: &h.foreign, abandoned: h.abandoned, stale: h.stale, tally: &e.tally}
		j.judgeStep()
		if last {
			disk, err := h.readDisk()
			if err != nil {
				return err
			}
			j.judgeDisk(disk)
		}
		breaches = append(breaches, j.breaches...)
	}
	if len(breaches) > 0 {
		return errors.New(strings.Join(breaches, "\n"))
	}
	return nil
}

// judgePlans also plans the other module, if the step touched a thing that this declares.
func (e *episode) judgePlans(ctx context.Context, s step) error {
	var modules []int
	if !s.destroy {
		modules = append(modules, s.module)
	}
	if slices.ContainsFunc(s.touched(), func(r resource) bool { return len(s.other.named(r.name)) > 0 }) {
		modules = append(modules, 1-s.module)
	}
	for _, m := range modules {
		p, err := e.engineIn(m).run(ctx, "plan", "-detailed-exitcode")
		if err != nil {
			return err
		}
		if p.exitCode != 0 {
			return fmt.Errorf("the next plan of module %s fails or is not empty", moduleNames[m])
		}
	}
	return nil
}
