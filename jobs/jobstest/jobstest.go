// Package jobstest is the conformance suite for kinds. Only tests may import it.
//
// Each convergent kind has a table of cases beside its code. A case goes through a real broker and worker to a lab host:
//
//  1. An observe finds the expected drift, and writes nothing.
//  2. A converge makes the host as the spec wants it.
//  3. An observe finds no drift, and a second converge touches nothing.
//  4. Each damage is seen as its drift, and a converge repairs it.
//  5. The resource is withdrawn from the host's record, and its undos leave the host as it began.
//
// Each step is judged by the case's probe and by a snapshot of the host's files, as well as by what the job reports.
// Under SELinux, all that a converge has written must also have the policy's label.
package jobstest

import (
	"fmt"
	"slices"
	"testing"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
)

// Case is one resource, from its creation to its destruction. Its scripts run in root's sh -e, without SSH.
//
// The cases of a table share a host, one after the other. So each uses names of its own, and relies on no other.
type Case struct {
	Name string
	// Needs is what the host must have. The case runs on every host that has it all.
	Needs Feature
	// Prepare and then the script Given set the host up. Both are optional.
	Prepare func(r rig.Rig)
	Given   string

	Spec schemas.Spec
	// Drift is what the first observe finds.
	Drift []schemas.Drift

	// Probe is a script that describes the thing with the host's own programs. Its errors and its exit status are ignored.
	Probe string
	// Want is what Probe prints when the host is as Spec wants it, and only then. Any run of white space counts as one space.
	Want string

	Damage []Damage

	// Leaves has the paths that the undo is meant to leave changed, such as a file that was there first.
	// A directory stands for all beneath it.
	Leaves []string
	// Undone is what Probe prints after the undo. By default it prints what it did at first.
	Undone string
}

// Damage is a change by hand to a converged host.
type Damage struct {
	Script string
	Drift  []schemas.Drift
}

// Run runs the table of a kind, on all hosts in parallel. Give the kind as a string literal: a test looks for it in the source.
func Run(t *testing.T, kind string, cases []Case) {
	t.Helper()
	t.Parallel()
	if err := checkTable(kind, cases); err != nil {
		t.Fatal(err)
	}
	for _, host := range hosts {
		if !slices.ContainsFunc(cases, host.runs) || host.seldom && !lab.Everywhere() {
			continue
		}
		t.Run(host.options.Flavor.String(), func(t *testing.T) {
			t.Parallel()
			r := rig.Start(t, host.options)
			for _, c := range cases {
				if !host.runs(c) {
					continue
				}
				t.Run(c.Name, func(t *testing.T) {
					if err := runCase(r.For(t), c); err != nil {
						t.Fatal(err)
					}
				})
			}
		})
	}
}

// checkTable refuses a table that would pass without testing the kind.
func checkTable(kind string, cases []Case) error {
	if len(cases) == 0 {
		return fmt.Errorf("the table of %s has no case", kind)
	}
	for _, c := range cases {
		switch {
		case c.Spec.Kind() != kind:
			return fmt.Errorf("%s: its spec is of the kind %s, not %s", c.Name, c.Spec.Kind(), kind)
		case len(c.Damage) == 0:
			return fmt.Errorf("%s: it has no damage to repair", c.Name)
		case !slices.ContainsFunc(hosts, func(h host) bool { return h.runs(c) }):
			return fmt.Errorf("%s: no host has all that it needs", c.Name)
		}
	}
	return nil
}
