package progress

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
)

const (
	defaultPool = "default"
	// slowAfter is when an unfinished job is worth a mention. Workers report a step after the same time.
	slowAfter = 2 * time.Second
)

// Overview is a run at a glance. Each of its lists is cut short.
type Overview struct {
	Summary
	// Hosts counts each host once.
	Hosts map[Standing]int `json:"hosts"`
	// Failures has the first of each host, oldest first.
	Failures []Note `json:"failures"`
	// Unreached has the hosts that a rollout has cut short, and then those that it has not reached.
	Unreached []Note `json:"unreached"`
	// Drifts has one difference of each host that is Drifted.
	Drifts []Note `json:"drifts"`
	// Waits has the jobs that have been unfinished for longest. A host's jobs with the same reason are one.
	Waits []Note `json:"waits"`
	// Slowest has the hosts whose longest job took longest.
	Slowest []Note `json:"slowest"`
}

// Note says something of a host, or of its job for a thing.
type Note struct {
	Host  string        `json:"host"`
	Thing Thing         `json:"thing,omitzero"`
	Took  time.Duration `json:"took,omitempty"`
	Text  string        `json:"text,omitempty"`
	// More counts the host's other jobs of which the same is true.
	More int `json:"more,omitempty"`
	// Explained is the id of a failed job whose reason the history holds apart from the Text.
	Explained string `json:"-"`
}

// Pools has the pools that a worker serves. Nil stands for all of them.
type Pools map[string]bool

// PoolsOf counts only the workers that can start a job.
func PoolsOf(workers []schemas.Worker) Pools {
	pools := Pools{}
	for _, worker := range workers {
		if len(worker.Keys) == 0 { // It is embedded, and takes any job.
			return nil
		}
		pools[worker.Pool] = pools[worker.Pool] || worker.InTouch
	}
	return pools
}

func (p Pools) serve(job *summary.Tracked) bool { return p == nil || !job.InQueue || p[poolOf(job)] }

func poolOf(job *summary.Tracked) string { return cmp.Or(job.Pool, defaultPool) }

// timed is a host, and how long something takes there.
type timed struct {
	*host
	took time.Duration
}

func longestFirst(a, b timed) int { return cmp.Compare(b.took, a.took) }

// byHostName puts web9 before web10.
func byHostName(a, b *host) int {
	return cmp.Or(cmp.Compare(len(a.name), len(b.name)), cmp.Compare(a.name, b.name))
}

// Overview has at most limit notes in each list.
func (r *Run) Overview(now time.Time, pools Pools, limit int) Overview {
	overview := Overview{Summary: r.summarize(now), Hosts: map[Standing]int{}, Failures: r.describe(r.standingFailures(limit))}
	slowest, stuck := ranking[timed]{limit: limit, compare: longestFirst}, ranking[timed]{limit: limit, compare: longestFirst}
	listed := map[Standing]*ranking[*host]{}
	for _, standing := range []Standing{Drifted, CutShort, NotReached} {
		listed[standing] = &ranking[*host]{limit: limit, compare: byHostName}
	}
	for _, h := range r.hosts {
		standing := r.standingOf(h, now, pools)
		overview.Hosts[standing]++
		if listed[standing] != nil {
			listed[standing].offer(h)
		}
		if h.longest > 0 {
			slowest.offer(timed{h, h.longest})
		}
		if len(h.open) > 0 {
			stuck.offer(timed{h, now.Sub(slices.MinFunc(h.open, byAge).Since)})
		}
	}
	for _, h := range slowest.first {
		overview.Slowest = append(overview.Slowest, Note{Host: h.name, Thing: r.names.of(h.slowest.thingOn(h.name)), Took: h.longest})
	}
	for _, h := range stuck.first {
		overview.Waits = append(overview.Waits, r.waitsOf(h.host, now, pools)...)
	}
	overview.Waits = overview.Waits[:min(limit, len(overview.Waits))]
	for _, h := range listed[Drifted].first {
		overview.Drifts = append(overview.Drifts, r.driftOf(h))
	}
	for _, h := range listed[CutShort].first {
		overview.Unreached = append(overview.Unreached, Note{Host: h.name, Text: "cut short; it may be out of service"})
	}
	for _, h := range listed[NotReached].first {
		overview.Unreached = append(overview.Unreached, Note{Host: h.name})
	}
	overview.Unreached = overview.Unreached[:min(limit, len(overview.Unreached))]
	r.nameRollouts(overview.Rollouts)
	return overview
}

// nameRollouts calls each as its resource's column is called, since a note has no kind and no key.
func (r *Run) nameRollouts(rollouts []Rollout) {
	for i, rollout := range rollouts {
		if c := r.columns.byIdentity[summary.Thing{ResourceID: rollout.Thing.ResourceID}]; c != nil {
			rollouts[i].Thing = c.name(r.names)
		}
	}
}

// FailuresFrom returns the failures that follow the first few.
func (r *Run) FailuresFrom(skip int) []Note {
	return r.describe(r.failures[min(skip, len(r.failures)):])
}

func (r *Run) describe(failures []failure) (notes []Note) {
	for _, f := range failures {
		notes = append(notes, Note{Host: f.host.name, Thing: r.names.of(f.thing), Text: f.message, Explained: f.explained})
	}
	return notes
}

// driftOf is for a host that is Drifted.
func (r *Run) driftOf(h *host) Note {
	differing := slices.DeleteFunc(slices.Clone(h.cells), func(c cell) bool { return !c.differs() })
	named, text := h.drifted, h.drift
	if !slices.ContainsFunc(differing, func(c cell) bool { return c.column == named.number }) {
		named, text = r.columns.all[differing[0].column], "differs"
	}
	return Note{Host: h.name, Thing: r.names.of(named.thingOn(h.name)), Text: text, More: len(differing) - 1}
}

func byAge(a, b *summary.Tracked) int { return a.Since.Compare(b.Since) }

func (r *Run) waitsOf(h *host, now time.Time, pools Pools) (notes []Note) {
	for _, job := range slices.SortedStableFunc(slices.Values(h.open), byAge) {
		took, why := now.Sub(job.Since), h.why(job, pools)
		if took < slowAfter {
			break
		}
		if at := slices.IndexFunc(notes, func(other Note) bool { return other.Text == why }); at >= 0 {
			notes[at].More++
		} else {
			notes = append(notes, Note{Host: h.name, Thing: r.names.of(thingOf(&job.Job)), Took: took, Text: why})
		}
	}
	return notes
}

var stepReasons = map[schemas.Step]string{
	"":                 "running",
	schemas.Working:    "running on the host",
	schemas.Connecting: "connecting to the host",
	schemas.Locking:    "another job is changing the same thing",
}

// why says what keeps one of the host's jobs from ending.
func (h *host) why(job *summary.Tracked, pools Pools) string {
	isAhead := func(other *summary.Tracked) bool {
		return other.State() == summary.Running || other.Since.Before(job.Since)
	}
	switch {
	case !pools.serve(job):
		return fmt.Sprintf("no worker for the pool %s", poolOf(job))
	case job.State() == summary.Running:
		return cmp.Or(stepReasons[job.WaitsFor], "waiting for "+string(job.WaitsFor))
	case slices.ContainsFunc(h.open, isAhead):
		return "behind other jobs on its host"
	}
	return "queued"
}
