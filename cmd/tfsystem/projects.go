package main

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/provider"
	"terraform.local/tfsystem/schemas"
)

// projects holds the flags that say whose things a command acts on.
type projects struct {
	names []string
	all   bool
}

func (p *projects) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.Func("project", "act on the things of the project with this `name`; repeatable (default that of the current folder)", func(name string) error {
		if name == "" {
			return errBlank
		}
		p.names = append(p.names, name)
		return nil
	})
	flags.BoolVar(&p.all, "all-projects", false, "act on the things of every project")
	command.MarkFlagsMutuallyExclusive("project", "all-projects")
}

// choice also takes the runs that name no project, if they are in the module's own history or were started in this very folder.
func (p *projects) choice(direct *provider.Direct) state.Choice {
	if p.all {
		return state.Everyone
	}
	names := p.names
	if names == nil {
		names = []string{direct.Project()}
	}
	shared, _ := direct.History()
	machine, _ := os.Hostname() // Without these, no such run is chosen.
	dir, _ := os.Getwd()
	return func(run schemas.Run) bool {
		if run.Project != "" {
			return slices.Contains(names, run.Project)
		}
		return slices.Contains(names, direct.Project()) && (shared == nil || dir != "" && run.Dir == dir && run.Machine == machine)
	}
}

// leftOut says whose things a command has not acted on.
func leftOut(things []*state.Thing) (notes []string) {
	counts := map[string]int{}
	for _, thing := range things {
		if thing.Job != nil {
			counts[thing.Job.Run.Project]++
		}
	}
	if len(counts) == 0 {
		return nil
	}
	notes = []string{"These are left out; --project or --all-projects includes them, unless they are of another machine with that name:"}
	for _, project := range slices.Sorted(maps.Keys(counts)) {
		notes = append(notes, fmt.Sprintf("  %s of %s", counted(counts[project], "thing"), cmp.Or(project, "no named project")))
	}
	return notes
}
