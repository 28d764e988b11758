package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// What is counted besides edits, kinds, faults and foreign writes.
const (
	stepsHeld    = "steps"
	savedPlans   = "saved plan"
	limitedApply = "apply with a limit"
	movedAsked   = "refusal that asks for moved"
	backedUp     = "foreign line found in a backup"
	deletedAsked = "foreign line deleted on request"
)

// A tally counts what really happened: not a kill that came too late, or a write to a missing directory.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(event string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[event]++
}

func (t *tally) count(event string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[event]
}

func (k kind) event() string { return "edit of kind " + string(k) }

func allEvents() []string {
	var all []string
	for _, e := range edits {
		all = append(all, e.value.name)
	}
	for _, k := range kinds {
		all = append(all, k.value.event())
	}
	for _, f := range faultKinds {
		all = append(all, string(f))
	}
	for _, w := range writeKinds {
		all = append(all, string(w))
	}
	return append(all, savedPlans, limitedApply, movedAsked, backedUp, deletedAsked)
}

func (t *tally) missing() []string {
	return slices.DeleteFunc(allEvents(), func(event string) bool { return t.count(event) > 0 })
}

func (t *tally) String() string {
	var text strings.Builder
	for _, event := range allEvents() {
		fmt.Fprintf(&text, "%6d  %s\n", t.count(event), event)
	}
	return text.String()
}
