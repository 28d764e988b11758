// Package progress folds the log into how far each run has come. The folds are pure, and a Monitor keeps them current.
package progress

import (
	"cmp"
	"maps"
	"strconv"
	"strings"
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/schemas"
)

const (
	// idleAfter is how long a run without unfinished jobs is silent before no more of them are expected.
	idleAfter = 3 * time.Second
	// lostAfter is how old a job's last event must be before it matters that no queue holds the job.
	lostAfter = time.Minute
)

// Count is how many jobs have ended, of those that are known or announced.
type Count struct {
	Ended int `json:"ended"`
	Total int `json:"total"`
}

// Summary is a run without its hosts.
type Summary struct {
	schemas.Run
	Started time.Time `json:"started"`
	// Last is the time of its latest job or event.
	Last time.Time `json:"last"`
	// Heard is when news of it last came.
	Heard time.Time `json:"-"`
	// Active says that it has unfinished jobs, or had a moment ago. Nothing tells when Terraform has ended.
	Active  bool  `json:"active"`
	Reads   Count `json:"reads"`
	Changes Count `json:"changes"`
	// These count jobs.
	Changed int `json:"changed"`
	Differs int `json:"differs"`
	Failed  int `json:"failed"`
}

func (s *Summary) count(action schemas.Action) *Count {
	if action == schemas.Converge {
		return &s.Changes
	}
	return &s.Reads
}

// Thing is what a job is about. Resources of one kind that share a key, such as lines of one file, are one thing.
type Thing struct {
	Kind string `json:"kind"`
	Key  string `json:"key"`
}

func (t Thing) String() string { return strings.TrimSpace(t.Kind + " " + t.Key) }

// pending is a job without an outcome.
type pending struct {
	id, host, pool string
	thing          Thing
	action         schemas.Action
	since, last    time.Time
	batch          *batch
	// queued says that a queue has shown the job, and begun that a worker has told of it.
	queued, begun bool
	step          schemas.Step
}

// A batch has a bit for each job that has ended, since a queue may show a job after its outcome.
type batch struct {
	action      schemas.Action
	size, known int
	ended       map[uint64]uint64
}

// tally counts the jobs of a run.
type tally struct {
	summary Summary
	batches map[string]*batch
	open    map[string]*pending
}

func newTally() tally { return tally{batches: map[string]*batch{}, open: map[string]*pending{}} }

func runOf(entry history.Entry) schemas.Run {
	if entry.Job != nil {
		return entry.Job.Run
	}
	return entry.Event.Run
}

// splitID reads BATCH-NUMBER. A job that is named otherwise is a batch of its own.
func splitID(id string) (batch string, number uint64) {
	batch, digits, _ := strings.Cut(id, "-")
	number, err := strconv.ParseUint(digits, 10, 64)
	if err != nil || digits[0] == '0' {
		return id, 0
	}
	return batch, number
}

// add returns the job that an entry tells of, or nil if that had ended already.
func (t *tally) add(entry history.Entry, heard time.Time) *pending {
	var told pending
	if job, event := entry.Job, entry.Event; job != nil {
		told = pending{id: job.ID, host: job.Target.Host, thing: Thing{job.Kind, job.Key}, action: job.Action, since: cmp.Or(job.Submitted, heard)}
	} else {
		told = pending{id: event.Job, host: event.Host, thing: Thing{event.Kind, event.Label()}, action: event.Action, since: event.Time}
		if event.Outcome != nil {
			told.since = event.Time.Add(-time.Duration(event.Outcome.Duration))
		}
	}
	name, number := splitID(told.id)
	if t.batches[name] == nil {
		t.batches[name] = &batch{action: told.action, ended: map[uint64]uint64{}}
	}
	told.batch = t.batches[name]
	if entry.Job != nil && entry.Job.Batch == name {
		told.batch.size = entry.Job.BatchSize
	}
	word, bit := number/64, uint64(1)<<(number%64)
	if told.batch.ended[word]&bit != 0 {
		return nil
	}

	job := t.open[told.id]
	if job == nil {
		job, t.open[told.id] = &told, &told
		job.batch.known++
		t.summary.count(job.action).Total++
	}
	job.since = earlier(job.since, told.since)
	job.update(entry)
	t.summary.Run, t.summary.Heard = runOf(entry), later(t.summary.Heard, heard)
	t.summary.Started, t.summary.Last = earlier(t.summary.Started, job.since), later(t.summary.Last, later(job.since, job.last))
	if entry.Event != nil && entry.Event.Outcome != nil {
		job.batch.ended[word] |= bit
		t.end(job, stateOf(entry.Event))
	}
	return job
}

func (p *pending) update(entry history.Entry) {
	if entry.Job != nil {
		p.queued, p.pool = true, cmp.Or(entry.Job.Target.Pool, defaultPool)
		return
	}
	p.begun, p.last, p.step = true, entry.Event.Time, ""
	p.thing.Key = cmp.Or(entry.Event.Title, p.thing.Key)
	if wait := entry.Event.Wait; wait != nil {
		p.step = wait.For
	}
}

func (t *tally) end(job *pending, state State) {
	delete(t.open, job.id)
	t.summary.count(job.action).Ended++
	switch state {
	case Changed:
		t.summary.Changed++
	case Differs:
		t.summary.Differs++
	case Failed:
		t.summary.Failed++
	}
}

// dropLost forgets the jobs that will never end, such as those of an export that was made during an apply.
func (t *tally) dropLost(now time.Time) {
	maps.DeleteFunc(t.open, func(_ string, job *pending) bool {
		lost := !job.queued && now.Sub(job.last) > lostAfter
		if lost {
			job.batch.known--
			t.summary.count(job.action).Total--
		}
		return lost
	})
}

// summarize leaves out the rest of an idle run's batches: they were canceled, or their provider has gone.
func (t *tally) summarize(now time.Time) Summary {
	summary := t.summary
	if summary.Active = len(t.open) > 0 || now.Sub(summary.Heard) < idleAfter; summary.Active {
		for _, b := range t.batches {
			summary.count(b.action).Total += max(0, b.size-b.known)
		}
	}
	return summary
}

// earlier takes the zero time for none.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
