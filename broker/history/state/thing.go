package state

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"terraform.local/tfsystem/schemas"
)

// Thing is something on a host, such as a file, one of its lines or a package, from when it appears until it goes.
type Thing struct {
	// Name is as in schemas.Effect.
	Name, Kind, Key string
	// Verb is Sets for a thing that is there, or else Removes, Reverts or Runs. It is empty if no job has succeeded.
	Verb schemas.Verb
	// Spec is the latest, with what that left to earlier ones, and keyed digests for secrets.
	Spec schemas.Fields
	// Missing names the fields that the log does not keep.
	Missing []string
	// Job is the last that succeeded. Doubt is a later one that failed or had not ended, and so leaves the thing in doubt.
	Job, Doubt *Job
	// Sealed is the job whose claim has the secrets of Spec.
	Sealed *Job

	effect   *schemas.Effect
	position position
	// origins has the job that last set each field which Job leaves.
	origins map[string]*Job
	// authors has the last job of each author that has set the thing.
	authors map[author]*Job
	// triggers has the position at which each restart or reload last happened.
	triggers map[string]position
	// transitions are the jobs that changed the thing's slot, ended it or brought it back.
	transitions []*Job
}

// position is a point in the recorded order: one effect of one job.
type position struct {
	job   *Job
	index int
}

func (p position) compare(other position) int {
	return cmp.Or(p.job.compare(other.job), cmp.Compare(p.index, other.index))
}

// Sudo says whether the thing was made through sudo.
func (t *Thing) Sudo() bool {
	if t.Job == nil {
		return t.Doubt.Claim.Sudo
	}
	return t.Job.Claim.Sudo || t.Sealed.Claim.Sudo
}

// Erased reports whether the thing's spec was erased from the log, or a part of it that later jobs have left as it was.
func (t *Thing) Erased() bool {
	return t.Job != nil && t.Job.Erased ||
		slices.ContainsFunc(t.Missing, func(field string) bool { return t.origins[field] != nil && t.origins[field].Erased })
}

// fieldsOf is nil for a spec or a state that was too large for the log to show.
func fieldsOf(encoded json.RawMessage) (fields schemas.Fields) {
	if json.Unmarshal(encoded, &fields) != nil {
		return nil
	}
	return fields
}

func isDigest(value json.RawMessage) bool {
	return bytes.HasPrefix(value, []byte(`"`+schemas.DigestPrefix))
}

// update takes in a job that has succeeded.
func (t *Thing) update(at position, effect *schemas.Effect) {
	job, old := at.job, *t
	t.Kind, t.Key, t.Verb, t.effect = job.Kind, cmp.Or(effect.Key, job.Key), effect.Verb, effect
	t.Job, t.Sealed, t.Doubt = job, job, nil
	t.authors = map[author]*Job{}
	maps.Copy(t.authors, old.authors)
	t.authors[job.author()] = job
	t.Spec, t.Missing = fieldsOf(job.Claim.Spec).Amended(effect.Own), slices.Concat(job.Claim.WriteOnly, effect.Unkept)
	if old.Job == nil {
		t.position, t.triggers = at, map[string]position{}
	} else {
		t.inherit(&old)
	}
	if len(effect.Learns) > 0 {
		after := fieldsOf(job.after)
		for field, from := range effect.Learns {
			if after[from] != nil {
				t.Spec[field] = after[from]
			}
		}
	}
	if bytes.Contains(job.after, []byte(keptModes)) && effect.Verb == schemas.Sets {
		t.Spec = t.Spec.Amended(schemas.Fields{keptModes: fieldsOf(job.after)[keptModes]})
	}
	for _, field := range effect.Prods {
		delete(t.Spec, field)
		t.triggers[field] = at
	}
}

func (t *Thing) inherit(old *Thing) {
	if t.effect.Slot != old.effect.Slot {
		t.transitions = append(t.transitions, t.Job)
	}
	t.origins = make(map[string]*Job, len(t.effect.Leaves))
	for _, field := range t.effect.Leaves {
		t.origins[field] = cmp.Or(old.origins[field], old.Job)
		if value := old.Spec[field]; value != nil {
			t.Spec[field] = value
			if isDigest(value) {
				t.Sealed = t.origins[field]
			}
		}
		if slices.Contains(old.Missing, field) {
			t.Missing = append(t.Missing, field)
		}
	}
}

// dependencies lists the jobs without which a fold would make something else of the thing. Some are nil.
func (t *Thing) dependencies() []*Job {
	jobs := slices.Concat([]*Job{t.position.job, t.Job, t.Doubt}, t.transitions, slices.Collect(maps.Values(t.origins)))
	jobs = slices.AppendSeq(jobs, maps.Values(t.authors))
	for _, at := range t.triggers {
		jobs = append(jobs, at.job)
	}
	return jobs
}
