package progress

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
)

// Run folds the entries of one run. It holds eight bytes for each host and thing, and no job that has ended.
type Run struct {
	tally
	id       string
	caughtUp bool
	// version counts the changes, so that a reader can ask what is new.
	version int

	hosts   []*host
	byName  map[string]*host
	columns columns
	// failures has the first of each host that has had one, oldest first.
	failures  []failure
	histogram histogram
}

type failure struct {
	host    *host
	thing   summary.Thing
	message string
	attempt summary.Attempt
	column  *column
	// explained is the job's id, if the history has more to say than the message.
	explained string
}

func newRun(id string, names *names) *Run {
	return &Run{tally: newTally(names), id: id, byName: map[string]*host{}, columns: newColumns()}
}

// Exists reports whether the history or a queue has anything of the run.
func (r *Run) Exists() bool { return r.version > 0 }

// Add takes the next entry of Log.Follow, and ignores it if it is another run's.
func (r *Run) Add(entry history.Entry, now time.Time) {
	if entry.CaughtUp {
		r.catchUp(now)
		return
	}
	if runOf(entry).ID != r.id {
		return
	}
	job := r.add(entry, heardAt(now, entry, r.caughtUp))
	if job == nil {
		return
	}
	r.version++
	if job.Kind == schemas.NoteKind {
		r.addTurns(noteOf(entry))
		return
	}
	h, c := r.host(job.ServedHost()), r.columns.place(&job.Job)
	h.version = r.version
	if hook := hookHostOf(&job.Job); hook != "" && !slices.Contains(h.hookHosts, hook) {
		h.hookHosts = append(h.hookHosts, hook)
	}
	if job.Action == schemas.Converge {
		h.beginTurns(job.ResourceID)
	}
	if c != nil {
		c.span(job.Action).Cover(job.Since, job.Last)
	}

	at, ended := slices.Index(h.open, job), job.State().Ended()
	switch {
	case ended && at >= 0:
		h.open = slices.Delete(h.open, at, at+1)
	case !ended && at < 0:
		h.open = append(h.open, job)
	}
	switch {
	case job.State() == summary.Failed:
		r.fail(h, c, &job.Job, entry.Event.Outcome)
	case ended && c != nil:
		h.forgive(&job.Job, c)
	}
	if ended && c != nil {
		r.record(h, c, &job.Job)
	}
}

func (r *Run) addTurns(note *schemas.RolloutNote) {
	if note == nil {
		return
	}
	rollout := r.rolloutByID[note.ID]
	if !slices.Contains(r.columns.resourceIDs, rollout.thing.ResourceID) {
		r.columns.resourceIDs = append(r.columns.resourceIDs, rollout.thing.ResourceID)
	}
	for _, name := range note.Waiting {
		r.host(name).addTurn(rollout, false)
	}
	for _, name := range note.Batch {
		r.host(name).addTurn(rollout, true)
	}
}

func (r *Run) catchUp(now time.Time) {
	r.caughtUp = true
	r.jobs.Drop(isLost(now))
	for _, h := range r.hosts {
		h.open = slices.DeleteFunc(h.open, isLost(now))
	}
}

func (r *Run) host(name string) *host {
	if r.byName[name] == nil {
		r.byName[name] = &host{name: name}
		r.hosts = append(r.hosts, r.byName[name])
	}
	return r.byName[name]
}

func (r *Run) record(h *host, c *column, job *summary.Job) {
	state := job.State()
	h.cells = raise(h.cells, cell{column: c.number, state: state, converged: job.Action == schemas.Converge, removed: job.Removed()})
	c.span(job.Action).Ended[state]++
	r.histogram.add(job.Time, state)
	if took := time.Duration(job.Duration); took > h.longest {
		h.longest, h.slowest = took, c
	}
	if state == summary.Differs && h.drifted == nil {
		h.drifted, h.drift = c, schemas.JoinDrift(job.Drift, ", ")
	}
}

func (r *Run) fail(h *host, c *column, job *summary.Job, outcome *schemas.Outcome) {
	f := failure{host: h, thing: thingOf(job), message: cmp.Or(job.Failure, &schemas.Failure{}).Message, attempt: job.Attempt(), column: c}
	if outcome.Reason != "" || outcome.SealedReason != nil {
		f.explained = job.ID
	}
	h.failures = append(h.failures, f)
	if !h.everFailed {
		h.everFailed, r.failures = true, append(r.failures, f)
	}
}

// standingFailures has the first of up to limit hosts that have one now.
func (r *Run) standingFailures(limit int) (first []failure) {
	for _, f := range r.failures {
		if len(f.host.failures) > 0 && len(first) < limit {
			first = append(first, f.host.failures[0])
		}
	}
	return first
}

// Grid is what has changed in the table of hosts by things.
type Grid struct {
	Version int   `json:"version"`
	Rows    []Row `json:"rows,omitempty"`
}

// Row is the whole of one host.
type Row struct {
	Host     string   `json:"host"`
	Standing Standing `json:"standing"`
	// Cells has the letter of each column. A number skips that many columns.
	Cells   string `json:"cells"`
	Failure string `json:"failure,omitempty"`
	// Drift is the first that a read has found, even if the run has since repaired it.
	Drift string `json:"drift,omitempty"`
}

// Things names the columns. Their names may change from one call to the next, but not their order.
func (r *Run) Things() []Thing {
	things := make([]Thing, len(r.columns.all))
	for i, c := range r.columns.all {
		things[i] = c.name(r.names)
	}
	return things
}

// Grid returns what is new since an earlier Grid's Version, or for zero everything.
func (r *Run) Grid(now time.Time, pools Pools, since int) (grid Grid) {
	for _, h := range r.hosts {
		// A standing also changes with the time, the workers and the notes.
		if standing := r.standingOf(h, now, pools); standing != h.shown {
			r.version++
			h.shown, h.version = standing, r.version
		}
		if h.version > since {
			row := Row{Host: h.name, Standing: h.shown, Cells: r.encodeCells(h), Drift: h.drift}
			if len(h.failures) > 0 {
				row.Failure = h.failures[0].message
			}
			grid.Rows = append(grid.Rows, row)
		}
	}
	grid.Version = r.version
	return grid
}

func (r *Run) encodeCells(h *host) string {
	cells := slices.Clone(h.cells)
	for _, job := range h.open {
		if c := r.columns.find(&job.Job); c != nil {
			cells = raise(cells, cell{column: c.number, state: job.State()})
		}
	}
	letters, next := make([]byte, 0, len(cells)), int32(0)
	for _, c := range cells {
		if c.column > next {
			letters = strconv.AppendInt(letters, int64(c.column-next), 10)
		}
		letters = append(letters, c.letter())
		next = c.column + 1
	}
	return string(letters)
}
