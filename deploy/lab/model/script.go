package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// A module is large enough for its resources to meet, and small enough for a fast step.
const minResources, maxResources = 3, 8

var moduleNames = [2]string{"a", "b"}

// A step is an edit of one module, and all that happens around its apply.
type step struct {
	edit   string
	module int
	// before and after are the edited module, and other is the other one.
	before, after, other module
	// moved has the addresses of a moved block.
	moved struct{ from, to string }
	// refusal is a configuration to try first, if any.
	refusal *refusal
	// replace is an address for -replace.
	replace string
	// quiet is set if nothing may change on any host.
	quiet              bool
	destroy, savedPlan bool
	// warn sets on_unreachable = "warn".
	warn bool
	// limited has the host of an apply that comes first, if any.
	limited hostSet
	writes  []write
	fault   fault
}

// A refusal is a configuration that should fail.
type refusal struct {
	module module
	// saying is a pattern for its error.
	saying string
	// optional lets it succeed.
	optional bool
}

// touched returns the resources that the step adds, changes or removes.
func (s step) touched() module {
	removed := s.before.where(func(r resource) bool {
		_, stays := s.after.byID(r.id)
		return !stays
	})
	return append(s.after.without(s.before), removed...)
}

// declared returns all that both modules declare after the step.
func (s step) declared() module { return slices.Concat(s.after, s.other) }

func (s step) String() string {
	parts := []string{fmt.Sprintf("module %s: %s %v", moduleNames[s.module], s.edit, s.touched())}
	if s.savedPlan {
		parts = append(parts, savedPlans)
	}
	for _, host := range s.limited.members() {
		parts = append(parts, limitedApply+" to "+hostName(host))
	}
	for _, w := range s.writes {
		parts = append(parts, w.String())
	}
	if s.fault.kind != "" {
		parts = append(parts, s.fault.String())
	}
	return strings.Join(parts, "; ")
}

// A drawer draws an episode's steps. It never sees a host, so a seed always gives the same ones.
type drawer struct {
	*rand.Rand
	modules [2]module
	lastID  int
}

// drawScript returns some edits, and then the destroy of each module.
func drawScript(seed uint64, edits int) []step {
	d := &drawer{Rand: rand.New(rand.NewPCG(seed, 0))}
	var script []step
	for range edits {
		script = append(script, d.finish(d.drawEdit()))
	}
	for _, m := range d.Perm(len(d.modules)) {
		s := d.begin(m)
		s.edit, s.destroy, s.after = "destroy", true, nil
		script = append(script, d.finish(s))
	}
	return script
}

func (d *drawer) begin(m int) step {
	return step{module: m, before: d.modules[m], after: d.modules[m], other: d.modules[1-m]}
}

// drawEdit draws until it has an edit that should succeed.
func (d *drawer) drawEdit() step {
	for {
		s := d.begin(d.IntN(len(d.modules)))
		e, target := edits[0].value, resource{}
		if len(s.before) >= minResources {
			e, target = drawWeighted(d, edits), pick(d, s.before)
		}
		s.edit, s.quiet = e.name, e.quiet
		e.apply(d, &s, target)
		if s.valid() {
			return s
		}
	}
}

// valid lets a resource outlive what it needs, which must then stay on the host, but not be edited in that state.
func (s step) valid() bool {
	if len(s.after) > maxResources || len(s.touched()) == 0 && s.refusal == nil {
		return false
	}
	declared := s.declared()
	for _, r := range s.after.without(s.before) {
		if r.hosts == 0 || r.form == oneHost && len(r.hosts.members()) > 1 {
			return false
		}
		if slices.ContainsFunc(declared.named(r.name), func(other resource) bool { return other.thing != r.thing }) {
			return false
		}
		if slices.ContainsFunc(r.needs(), func(name string) bool { return r.hosts&^declared.named(name).hosts() != 0 }) {
			return false
		}
	}
	return !slices.ContainsFunc(s.after, s.isBeyondModel)
}

// isBeyondModel finds what the provider refuses of a deferred resource, and what when leaves in place.
func (s step) isBeyondModel(r resource) bool {
	old, had := s.before.byID(r.id)
	watched, watches := s.after.byID(r.watches)
	replaced := had && (old.name != r.name || old.generation != r.generation)
	return watches && watched.deferred != r.deferred || (r.deferred || old.deferred) && replaced ||
		r.byWhen && (r.form == oneHost || old.hosts&^r.hosts != 0)
}

func (d *drawer) finish(s step) step {
	d.modules[s.module] = s.after
	s.savedPlan, s.warn = d.chance(10), d.chance(50)
	for d.chance(35) {
		s.writes = append(s.writes, d.drawWrite(s))
	}
	if !s.destroy && s.replace == "" && d.chance(20) {
		s.limited = only(d.IntN(hostCount))
	}
	if d.chance(15) {
		s.fault = fault{kind: pick(d, faultKinds), host: d.IntN(hostCount), moment: d.Float64()}
	}
	return s
}

func (d *drawer) chance(percent int) bool { return d.IntN(100) < percent }

func pick[T any](d *drawer, from []T) T { return from[d.IntN(len(from))] }

type weighted[T any] struct {
	value  T
	weight int
}

func drawWeighted[T any](d *drawer, from []weighted[T]) T {
	var tickets []T
	for _, choice := range from {
		tickets = append(tickets, slices.Repeat([]T{choice.value}, choice.weight)...)
	}
	return pick(d, tickets)
}
