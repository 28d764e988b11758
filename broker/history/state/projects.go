package state

import (
	"maps"
	"slices"

	"terraform.local/tfsystem/schemas"
)

// Choice picks jobs by the run that sent them.
type Choice func(schemas.Run) bool

// Everyone chooses all.
func Everyone(schemas.Run) bool { return true }

// author is who sent a job: a project or, for a run that names none, the folder that it was started in.
type author struct{ project, machine, dir string }

func (j *Job) author() author {
	if j.Run.Project != "" {
		return author{project: j.Run.Project}
	}
	return j.folder()
}

func (j *Job) folder() author { return author{machine: j.Run.Machine, dir: j.Run.Dir} }

// route is one author's way to a machine.
type route struct {
	author  author
	pool    string
	machine schemas.Machine
}

// runs has the last of each author that has had a part in the thing.
func (t *Thing) runs() (runs []schemas.Run) {
	if t.Job == nil {
		return []schemas.Run{t.Doubt.Run}
	}
	for _, job := range t.authors {
		runs = append(runs, job.Run)
	}
	return runs
}

// IsOf reports whether a chosen run has had a part in the thing.
func (t *Thing) IsOf(chosen Choice) bool { return slices.ContainsFunc(t.runs(), chosen) }

// Projects names, sorted, those that have had a part in the thing.
func (t *Thing) Projects() (names []string) {
	for _, run := range t.runs() {
		if run.Project != "" {
			names = append(names, run.Project)
		}
	}
	slices.Sort(names)
	return names
}

// byMachine splits the jobs for one name, since two projects may each have a "web" of their own.
// An author means one machine at a time, and two mean the same if they have seen one host key or one address.
func byMachine(jobs []*Job) [][]*Job {
	type (
		address struct{ pool, address string }
		hostKey string
		runner  string
	)
	sets, authors := disjointSets{}, map[author]bool{}
	for _, job := range jobs {
		authors[job.author()] = true
	}
	for _, job := range jobs {
		if authors[job.folder()] { // The folder has since got a project's name.
			sets.join(job.author(), job.folder())
		}
		switch {
		case job.Machine.HostKey != "":
			sets.join(job.author(), hostKey(job.Machine.HostKey))
			sets.join(job.author(), address{job.Claim.Pool, job.Machine.Address})
		case !job.Ended.IsZero() && job.Failure == nil: // It is the local one.
			sets.join(job.author(), runner(job.Run.Machine))
		}
	}
	parts := map[any][]*Job{}
	for _, job := range jobs {
		root := sets.find(job.author())
		parts[root] = append(parts[root], job)
	}
	return slices.Collect(maps.Values(parts))
}

// disjointSets has the parent of each element but those that stand for their sets.
type disjointSets map[any]any

func (s disjointSets) find(element any) any {
	for s[element] != nil {
		element = s[element]
	}
	return element
}

func (s disjointSets) join(a, b any) {
	if a, b = s.find(a), s.find(b); a != b {
		s[b] = a
	}
}
