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
	Hosts Hosts `json:"hosts"`
	// Failures has the first of each host, oldest first.
	Failures []Note `json:"failures"`
	// Waits has the jobs that have been unfinished for longest. A host's jobs with the same reason are one.
	Waits []Note `json:"waits"`
	// Slowest has the hosts whose longest job took longest.
	Slowest []Note `json:"slowest"`
}

// Hosts counts each host once.
type Hosts struct {
	// Done have no unfinished job for now.
	Done    int `json:"done"`
	Running int `json:"running"`
	// Waiting have jobs only for pools that no worker serves.
	Waiting int `json:"waiting"`
	Failed  int `json:"failed"`
}

// Note says something of a host's job.
type Note struct {
	Host string `json:"host"`
	summary.Thing
	Took time.Duration `json:"took,omitempty"`
	Text string        `json:"text,omitempty"`
	// More counts the host's other jobs of which the same is true.
	More int `json:"more,omitempty"`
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

// Overview has at most limit notes in each list.
func (r *Run) Overview(now time.Time, pools Pools, limit int) Overview {
	overview := Overview{Summary: r.summarize(now), Failures: slices.Clone(r.failures[:min(limit, len(r.failures))])}
	slowest, stuck := ranking{limit: limit}, ranking{limit: limit}
	for _, h := range r.hosts {
		switch {
		case h.failed:
			overview.Hosts.Failed++
		case len(h.open) == 0:
			overview.Hosts.Done++
		case slices.ContainsFunc(h.open, pools.serve):
			overview.Hosts.Running++
		default:
			overview.Hosts.Waiting++
		}
		slowest.offer(h, h.longest)
		if len(h.open) > 0 {
			stuck.offer(h, now.Sub(slices.MinFunc(h.open, byAge).Since))
		}
	}
	for _, h := range slowest.best {
		overview.Slowest = append(overview.Slowest, Note{Host: h.name, Thing: h.slowest.Thing, Took: h.longest})
	}
	for _, h := range stuck.best {
		overview.Waits = append(overview.Waits, h.waits(now, pools)...)
	}
	overview.Waits = overview.Waits[:min(limit, len(overview.Waits))]
	return overview
}

// FailuresFrom returns the failures that follow the first few.
func (r *Run) FailuresFrom(skip int) []Note {
	return slices.Clone(r.failures[min(skip, len(r.failures)):])
}

func byAge(a, b *summary.Tracked) int { return a.Since.Compare(b.Since) }

func (h *host) waits(now time.Time, pools Pools) (notes []Note) {
	for _, job := range slices.SortedStableFunc(slices.Values(h.open), byAge) {
		note := Note{Host: h.name, Thing: job.Thing(), Took: now.Sub(job.Since), Text: h.why(job, pools)}
		if note.Took < slowAfter {
			break
		}
		if at := slices.IndexFunc(notes, func(other Note) bool { return other.Text == note.Text }); at >= 0 {
			notes[at].More++
		} else {
			notes = append(notes, note)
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

// A ranking keeps the hosts with the longest times, longest first.
type ranking struct {
	limit int
	best  []ranked
}

type ranked struct {
	*host
	time time.Duration
}

func (r *ranking) offer(h *host, took time.Duration) {
	at := len(r.best)
	for at > 0 && r.best[at-1].time < took {
		at--
	}
	if at < r.limit && took > 0 {
		r.best = slices.Insert(r.best[:min(len(r.best), r.limit-1)], at, ranked{h, took})
	}
}
