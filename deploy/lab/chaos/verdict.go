package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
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
	wholePackages     promise = "packages are installed whole, once, and one at a time"
	soundAccounts     promise = "the account files agree, and lose or double no entry"
	dueRestarts       promise = "each restart that was due happened, once"
	exactTrees        promise = "trees are exact, with nothing left over"
	withinBatch       promise = "no more hosts drained than a batch, and none left so"
	orderlyRollouts   promise = "a rollout's steps run in order, once"
	fullDiskSurvived  promise = "a node with a full disk gives up, and the others go on"
	wholeCopies       promise = "every node has a whole copy"
)

var promises = []promise{
	noJobLost, noCommandTwice, trueReports, noLineLost, noTornFile, noStaleOverwrite, withinMaxSessions, promptTakeover, noNeedlessFailure,
	wholePackages, soundAccounts, dueRestarts, exactTrees, withinBatch, orderlyRollouts, fullDiskSurvived, wholeCopies,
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

// tally counts how often each name occurs.
func tally(names []string) map[string]int {
	counts := map[string]int{}
	for _, name := range names {
		counts[name]++
	}
	return counts
}

// tabulate gives each name a line with its count, the most frequent first.
func tabulate(names []string) string {
	counts := tally(names)
	var table strings.Builder
	for _, name := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }) {
		fmt.Fprintf(&table, "%9d  %s\n", counts[name], name)
	}
	return table.String()
}
