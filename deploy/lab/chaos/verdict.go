package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
)

type promise string

const (
	noJobLost         promise = "no acknowledged job lost"
	noCommandTwice    promise = "no command run twice"
	trueReports       promise = "exit codes and output are the real ones"
	noLineLost        promise = "no line lost"
	noTornFile        promise = "no torn file"
	noStaleOverwrite  promise = "no stale overwrite"
	withinMaxSessions promise = "MaxSessions never exceeded"
	promptTakeover    promise = "a killed worker's jobs go on within 20 s"
	noNeedlessFailure promise = "only a host or broker out of reach fails an apply"
)

var promises = []promise{
	noJobLost, noCommandTwice, trueReports, noLineLost, noTornFile, noStaleOverwrite, withinMaxSessions, promptTakeover, noNeedlessFailure,
}

// A verdict collects the evidence for and against each promise. It is safe for concurrent use.
type verdict struct {
	mu       sync.Mutex
	checks   map[promise]int
	breaches map[promise][]string
}

// expect records one check, and describes it only if it failed.
func (v *verdict) expect(p promise, held bool, format string, args ...any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.checks == nil {
		v.checks, v.breaches = map[promise]int{}, map[promise][]string{}
	}
	if v.checks[p]++; !held {
		v.breaches[p] = append(v.breaches[p], fmt.Sprintf(format, args...))
	}
}

// announce fails for a promise that was broken, or never put to the test.
func (v *verdict) announce(out io.Writer) error {
	const shown = 5
	var failed []string
	for _, p := range promises {
		breaches := slices.Compact(slices.Sorted(slices.Values(v.breaches[p])))
		switch {
		case len(breaches) > 0:
			fmt.Fprintf(out, "BROKEN    %s (%d of %d checks)\n", p, len(v.breaches[p]), v.checks[p])
			fmt.Fprintf(out, "            %s\n", strings.Join(breaches[:min(shown, len(breaches))], "\n            "))
		case v.checks[p] == 0:
			fmt.Fprintf(out, "UNTESTED  %s\n", p)
		default:
			fmt.Fprintf(out, "held      %s (%d checks)\n", p, v.checks[p])
			continue
		}
		failed = append(failed, string(p))
	}
	if len(failed) > 0 {
		return fmt.Errorf("not seen to hold: %s", strings.Join(failed, "; "))
	}
	return nil
}
