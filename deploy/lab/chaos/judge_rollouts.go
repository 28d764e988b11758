package main

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A turn is one host's part in one rollout. The host goes by its own name for itself.
type turn struct {
	module string
	round  int
	host   string
}

// stepsInOrder lets a turn stop at any step. Only a check is tried again, as a new job, if its host was cut off.
var stepsInOrder = regexp.MustCompile(`^before( activate(( check)+( after)?)?)?$`)

// judgeRollouts reads the log of system.tf's hooks, after the last apply.
func (v *verdict) judgeRollouts(log string, acknowledged []turn) {
	steps, drained := map[turn][]string{}, map[string]map[string]bool{}
	for line := range strings.Lines(log) {
		var at turn
		var step string
		var release int
		_, err := fmt.Sscan(line, &at.module, &at.round, &at.host, &step, &release)
		steps[at] = append(steps[at], step)
		changed := release == at.round
		v.expect(orderlyRollouts, err == nil && changed == (step != "before"), "%v: %s found the file of round %d", at, step, release)
		if drained[at.module] == nil {
			drained[at.module] = map[string]bool{}
		}
		switch out := drained[at.module]; step {
		case "before":
			out[at.host] = true
			v.expect(withinBatch, len(out) <= rolloutBatch, "%v made %d hosts drained", at, len(out))
		case "after":
			delete(out, at.host)
		}
	}
	for at, taken := range steps {
		v.expect(orderlyRollouts, stepsInOrder.MatchString(strings.Join(taken, " ")), "%v took the steps %q", at, taken)
	}
	for _, at := range acknowledged {
		v.expect(orderlyRollouts, slices.Contains(steps[at], "after"), "%v was acknowledged, but took only the steps %q", at, steps[at])
	}
	for module, out := range drained {
		v.expect(withinBatch, len(out) == 0, "%s left %q drained", module, slices.Sorted(maps.Keys(out)))
	}
}
