package state

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/recheck"
)

// A host holds more than is managed there. A destroy may leave a thing, and an update leaves the attributes that it no longer sets.
// What is managed is what the last job of each resource asked for, unless the resource has left since.

// Managed returns what the chosen runs' resources still want of a host, with one Host for each project and machine.
// It leaves out what later jobs have superseded, and the things that no job has succeeded with.
func (f *Fold) Managed(host string, chosen Choice) (managed []Host) {
	all := f.jobs(host)
	current := currentJobs(all, f.releases(host, time.Time{}), time.Time{})
	for _, jobs := range byMachine(all) {
		held := newTree(jobs, time.Time{})
		wanted := newTree(slices.DeleteFunc(jobs, func(job *Job) bool { return !current[job] }), time.Time{})
		byProject := map[string][]*Thing{}
		for _, thing := range wanted.things() {
			if now := held.find(thing.Name).thing; thing.IsOf(chosen) && thing.standsAs(now) {
				thing.Doubt = now.Doubt
				byProject[thing.Job.Run.Project] = append(byProject[thing.Job.Run.Project], thing)
			}
		}
		for project, things := range byProject {
			part := Host{Things: things, Latest: held.latestOf(func(run schemas.Run) bool { return project == "" || run.Project == project })}
			part.sort()
			managed = append(managed, part)
		}
	}
	slices.SortFunc(managed, func(a, b Host) int { return a.Things[0].position.compare(b.Things[0].position) })
	return managed
}

// standsAs reports whether a wanted thing is still what the whole log has under its name, which may be nil.
func (t *Thing) standsAs(now *Thing) bool {
	switch {
	case now == nil || now.Kind != t.Kind || now.Verb != t.Verb:
		return false
	case t.Job.ResourceID() == "": // Without a resource, a removal may as well be a destroy.
		return now.Job == t.Job && (t.Verb == schemas.Sets || t.Verb == schemas.Runs)
	}
	return true
}

// ResourceID is empty for an undo, and for a job that no resource is known to stand behind.
func (j *Job) ResourceID() string {
	switch {
	case j.Claim.Resource != nil:
		return j.Claim.Resource.ID
	case j.adopts: // The host's record does not have a thing that was only imported.
		return j.Purpose.ResourceID
	}
	return ""
}

// isUndo goes by what else has no resource: the jobs of release 0.1.0 and of tfsystem submit have no project either.
func (j *Job) isUndo() bool {
	return j.Claim.Resource == nil && !j.adopts && j.Run.Project != "" && j.Run.Operation != "replay"
}

// currentJobs picks, of a host's jobs in order, those that say at a moment what is wanted of it.
func currentJobs(jobs []*Job, ended releases, at time.Time) map[*Job]bool {
	current, seen := map[*Job]bool{}, map[string]bool{}
	for _, job := range slices.Backward(jobs) {
		if id := job.ResourceID(); job.succeededBy(at) && !job.isUndo() && !seen[id] {
			current[job], seen[id] = ended.of(job) == nil, id != ""
		}
	}
	return current
}

func leavesRecord(kind, key string) bool {
	return kind == schemas.Record{}.Kind() && (key == string(schemas.Withdraw) || key == string(schemas.Forget))
}

// A subject is what a release is about. Either job, resource, or kind and key are set.
type subject struct {
	job, resource, kind, key string
	// guessed says that the destroy had lost the resource's id.
	guessed bool
}

// releases has the last job that has ended the management of each subject.
type releases map[subject]*Job

func (f *Fold) releases(host string, at time.Time) releases {
	found := releases{}
	for _, job := range f.hosts[host] {
		for _, about := range job.released() {
			if job.succeededBy(at) && (found[about] == nil || found[about].Ended.Before(job.Ended)) {
				found[about] = job
			}
		}
	}
	return found
}

// released lists what the job ends the management of, if it succeeds.
func (j *Job) released() []subject {
	if id, is := strings.CutPrefix(j.Key, recheck.UnmanagedKey); is && j.Kind == schemas.NoteKind && id != "" {
		return []subject{{job: id}}
	}
	if j.Kind == schemas.NoteKind && (j.Key == recheck.UnmanagedKey || j.Key == recheck.RenamedKey) {
		return []subject{{resource: j.Purpose.ResourceID}}
	}
	if j.Claim == nil || !leavesRecord(j.Kind, j.Key) {
		return nil
	}
	var spec struct {
		ID        string `json:"id"`
		ByLineage bool   `json:"by_lineage"`
	}
	_ = json.Unmarshal(j.Claim.Spec, &spec) // Without it, no job matches.
	leaving := j.Claim.Resource
	if j.Key == string(schemas.Forget) || leaving == nil {
		return []subject{{resource: spec.ID}}
	}
	return []subject{{resource: leaving.ID}, {kind: leaving.Kind, key: leaving.Key, guessed: spec.ByLineage}}
}

// of returns the release that has followed a job, or nil.
func (r releases) of(job *Job) *Job {
	subjects := []subject{{job: job.ID}}
	if id := job.ResourceID(); id != "" {
		subjects = append(subjects, subject{resource: id})
	} else if thing := job.Claim.Effects[0].Thing; thing == schemas.Whole(thing) { // The parts of a file share their key.
		subjects = append(subjects, subject{kind: job.Kind, key: job.Key})
	}
	if resource := job.Claim.Resource; resource != nil {
		subjects = append(subjects, subject{kind: resource.Kind, key: resource.Key, guessed: true})
	}
	for _, about := range subjects {
		release := r[about]
		// An apply that moves a resource to another account's record has the former forget it.
		if release != nil && release.Ended.After(job.Claimed) && (release.Key != string(schemas.Forget) || release.Run.ID != job.Run.ID) {
			return release
		}
	}
	return nil
}

// dropRenamed takes from a tree the things whose resources have gone on under another name of the host, unless another still wants them.
// The log does not tell under this name whether they have been changed or destroyed since.
func (r releases) dropRenamed(t *tree, current map[*Job]bool) {
	wanted := map[*Thing]bool{}
	for job, things := range t.touched {
		for _, thing := range things {
			wanted[thing] = wanted[thing] || current[job] && job.ResourceID() != ""
		}
	}
	t.root.eachBeneath(func(n *node) {
		if n.thing == nil || n.thing.Job == nil || wanted[n.thing] {
			return
		}
		if release := r.of(n.thing.Job); release != nil && release.Key == recheck.RenamedKey {
			n.thing = nil
		}
	})
}

// markNeeded marks the releases without which a job that is needed would count as current again.
func (r releases) markNeeded(needed map[string]bool, jobs []*Job) {
	for _, job := range jobs {
		if release := r.of(job); needed[job.ID] && release != nil {
			needed[release.ID] = true
		}
	}
}
