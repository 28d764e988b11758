package main

import (
	"fmt"
	"strings"
)

// judgeRunning expects the latest start in a service's log to have read a round's file, and its process to live.
func (v *verdict) judgeRunning(h *host, name string, round int, log string, lives func(pid int) bool) {
	var read, pid int
	for line := range strings.Lines(log) {
		_, _ = fmt.Sscan(line, &read, &pid) // A damaged line fails the check.
	}
	alive := lives(pid)
	v.expect(dueRestarts, read == round && alive,
		"%s: %s was acknowledged in round %d, but last started with the file of round %d (running: %t)", h, name, round, read, alive)
}

// judgeStarts relies on each round having a file of its own, and one job for the service.
func (v *verdict) judgeStarts(h *host, name, log string) {
	var rounds []string
	for line := range strings.Lines(log) {
		round, _, _ := strings.Cut(line, " ")
		rounds = append(rounds, round)
	}
	for round, count := range tally(rounds) {
		v.expect(dueRestarts, count == 1, "%s: %s started %d times in round %s", h, name, count, round)
	}
}
