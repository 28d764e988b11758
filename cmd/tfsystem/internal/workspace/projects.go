package workspace

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"terraform.local/tfsystem/broker/history/state"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/lists"
)

// Projects says whose things a command acts on: by default, those of the workspace's own project.
type Projects struct {
	Names []string
	All   bool
}

// Choice also takes the runs that name no project, if they are in the embedded history or were started in this folder.
func (p Projects) Choice(s *Session) state.Choice {
	if p.All {
		return state.Everyone
	}
	names := p.Names
	if names == nil {
		names = []string{s.Project()}
	}
	shared, _ := s.History()
	machine, _ := os.Hostname() // Without these, no such run is chosen.
	dir, _ := os.Getwd()
	return func(run schemas.Run) bool {
		if run.Project != "" {
			return slices.Contains(names, run.Project)
		}
		return slices.Contains(names, s.Project()) && (shared == nil || dir != "" && run.Dir == dir && run.Machine == machine)
	}
}

// LeftOut says whose things a command has not acted on.
func LeftOut(things []*state.Thing) (notes []string) {
	counts := map[string]int{}
	for _, thing := range things {
		if thing.Job != nil {
			counts[thing.Job.Run.Project]++
		}
	}
	if len(counts) == 0 {
		return nil
	}
	notes = []string{"These things of other projects are left out. --project or --all-projects includes them, unless they are on another machine with the same name:"}
	for _, project := range lists.Keys(counts) {
		notes = append(notes, fmt.Sprintf("  %s of %s", output.Count(counts[project], "thing"), cmp.Or(project, "no named project")))
	}
	return notes
}
