package summary

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/tfsystem/broker/history"
)

// Tracked is a job, with what only its earlier entries tell.
type Tracked struct {
	Job
	// Since is when it was submitted, if that is known, and Last is the time of its latest event.
	Since, Last time.Time
	// InQueue says that a queue has shown it. Only that tells its Pool.
	InQueue bool
	Pool    string

	claimed bool
}

// Jobs follows each job from its first entry to its outcome. Entries may come in any order: a queue can show
// a job that has ended, and a worker that wakes from a pause can record a claim after the outcome.
type Jobs struct {
	open map[identity]*Tracked
	// ended has one bit for each job, since a run may have hundreds of thousands.
	ended map[bitmapKey]uint64
}

// identity is more than the id, which is the user's choice in a job that was published by hand.
type identity struct{ id, host, run string }

// bitmapKey names 64 jobs of one batch.
type bitmapKey struct {
	batch identity
	word  uint64
}

// NewJobs returns a fold that has seen nothing.
func NewJobs() *Jobs { return &Jobs{open: map[identity]*Tracked{}, ended: map[bitmapKey]uint64{}} }

// Batch splits an id of the form BATCH-NUMBER. Any other job is a batch of its own, with the number 0.
func (j *Job) Batch() (name string, number uint64) {
	name, digits, _ := strings.Cut(j.ID, "-")
	number, err := strconv.ParseUint(digits, 10, 64)
	if err != nil || digits[0] == '0' || j.Run.ID == "" {
		return j.ID, 0
	}
	return name, number
}

func (j *Job) endedBit() (bitmapKey, uint64) {
	name, number := j.Batch()
	key := bitmapKey{identity{id: name, run: j.Run.ID}, number / 64}
	if number == 0 {
		key.batch.host = j.Host
	}
	return key, 1 << (number % 64)
}

func ofEntry(entry history.Entry) Job {
	job := entry.Job
	if job == nil {
		return OfEvent(entry.Event)
	}
	return Job{
		ID: job.ID, Time: job.Submitted, Run: job.Run, Host: job.Target.Host,
		Action: job.Action, Kind: job.Kind, Key: job.Key, Purpose: job.Purpose, Status: statusQueued,
	}
}

// Add returns the job that an entry is about, or nil if that had ended before.
// It returns each job as ended once, since the broker accepts only one outcome.
func (f *Jobs) Add(entry history.Entry) (job *Tracked, isNew bool) {
	news := ofEntry(entry)
	id, ends := identity{news.ID, news.Host, news.Run.ID}, news.State().Ended()
	key, bit := news.endedBit()
	job = f.open[id]
	isNew = job == nil
	if isNew {
		if !ends && f.ended[key]&bit != 0 {
			return nil, false
		}
		job = &Tracked{Job: news}
		f.open[id] = job
	}
	job.update(news, entry)
	if ends {
		delete(f.open, id)
		f.ended[key] |= bit
	}
	return job, isNew
}

func (t *Tracked) update(news Job, entry history.Entry) {
	t.Since = Earlier(t.Since, news.Began())
	if entry.Job != nil {
		t.InQueue, t.Pool = true, entry.Job.Target.Pool
		return
	}
	t.Last = news.Time
	t.claimed = t.claimed || entry.Event.Claim != nil
	if t.State() == Running && news.State() == Running {
		news.Time = t.Time
	}
	t.Job = news
}

// Open yields the jobs that have not ended, in no order.
func (f *Jobs) Open() iter.Seq[*Tracked] { return maps.Values(f.open) }

// Len counts the jobs that have not ended.
func (f *Jobs) Len() int { return len(f.open) }

// Drop forgets the open jobs that will never end.
func (f *Jobs) Drop(isLost func(*Tracked) bool) {
	maps.DeleteFunc(f.open, func(_ identity, job *Tracked) bool { return isLost(job) })
}

// unfinished returns the running jobs and then the queued, each oldest first.
// A job that is in no queue and has no claim is no longer waited for.
func (f *Jobs) unfinished() []*Tracked {
	f.Drop(func(job *Tracked) bool { return !job.InQueue && !job.claimed })
	return slices.SortedFunc(f.Open(), func(a, b *Tracked) int {
		return cmp.Or(cmp.Compare(b.State(), a.State()), a.Time.Compare(b.Time), cmp.Compare(a.ID, b.ID))
	})
}
