package progress

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Run folds the entries of one run. It holds eight bytes for each host and thing, and no job that has ended.
type Run struct {
	tally
	id       string
	caughtUp bool
	// version counts the entries, so that a reader can ask what is new.
	version int

	hosts   []*host
	byName  map[string]*host
	columns []*column
	byThing map[summary.Thing]*column
	// failures has the first of each host that has one, oldest first.
	failures  []Note
	histogram histogram
}

type host struct {
	name    string
	number  int
	version int
	// cells is in the order of the columns.
	cells   []cell
	open    []*summary.Tracked
	failure string
	failed  bool
	longest time.Duration
	slowest *column
}

type cell struct {
	column int32
	state  summary.State
}

type column struct {
	Lane
	number  int32
	version int
}

// NewRun returns the fold of a run that has no jobs yet.
func NewRun(id string) *Run {
	return &Run{tally: newTally(), id: id, byName: map[string]*host{}, byThing: map[summary.Thing]*column{}}
}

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
	h := r.host(job.Host)
	h.version = r.version
	// Only a command's events have its title, and so tell its column.
	if job.State() != summary.Queued || job.Key != kinds.Untitled {
		r.column(job.Thing()).span(job.Action).Cover(job.Since, job.Last)
	}

	at, ended := slices.Index(h.open, job), job.State().Ended()
	switch {
	case ended && at >= 0:
		h.open = slices.Delete(h.open, at, at+1)
	case !ended && at < 0:
		h.open = append(h.open, job)
	}
	if ended {
		r.record(h, job)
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
		r.byName[name] = &host{name: name, number: len(r.hosts)}
		r.hosts = append(r.hosts, r.byName[name])
	}
	return r.byName[name]
}

func (r *Run) column(thing summary.Thing) *column {
	if r.byThing[thing] == nil {
		r.byThing[thing] = &column{Lane: Lane{Thing: thing}, number: int32(len(r.columns)), version: r.version}
		r.columns = append(r.columns, r.byThing[thing])
	}
	return r.byThing[thing]
}

func (r *Run) record(h *host, job *summary.Tracked) {
	c, state := r.column(job.Thing()), job.State()
	h.cells = raise(h.cells, cell{c.number, state})
	c.span(job.Action).Ended[state]++
	r.histogram.add(job.Time, state)
	if took := time.Duration(job.Duration); took > h.longest {
		h.longest, h.slowest = took, c
	}
	if state == summary.Failed && !h.failed {
		h.failed, h.failure = true, cmp.Or(job.Failure, &schemas.Failure{}).Message
		r.failures = append(r.failures, Note{Host: h.name, Thing: c.Thing, Text: h.failure})
	}
}

func raise(cells []cell, to cell) []cell {
	at, found := slices.BinarySearchFunc(cells, to, func(a, b cell) int { return cmp.Compare(a.column, b.column) })
	if !found {
		return slices.Insert(cells, at, to)
	}
	cells[at].state = max(cells[at].state, to.state)
	return cells
}

// Grid is what has changed in the table of hosts by things.
type Grid struct {
	Version int `json:"version"`
	// Things are the columns that have been added.
	Things []summary.Thing `json:"things,omitempty"`
	Rows   []Row           `json:"rows,omitempty"`
}

// Row is the whole of one host.
type Row struct {
	Number int    `json:"n"`
	Host   string `json:"host"`
	// Cells has the first letter of each column's state. A number skips that many columns.
	Cells   string `json:"cells"`
	Failure string `json:"failure,omitempty"`
}

// Grid returns what is new since an earlier Grid's Version, or for zero everything.
func (r *Run) Grid(since int) Grid {
	grid := Grid{Version: r.version}
	for _, c := range r.columns {
		if c.version > since {
			grid.Things = append(grid.Things, c.Thing)
		}
	}
	for _, h := range r.hosts {
		if h.version > since {
			grid.Rows = append(grid.Rows, Row{Number: h.number, Host: h.name, Cells: r.encodeCells(h), Failure: h.failure})
		}
	}
	return grid
}

func (r *Run) encodeCells(h *host) string {
	cells := slices.Clone(h.cells)
	for _, job := range h.open {
		if c := r.byThing[job.Thing()]; c != nil {
			cells = raise(cells, cell{c.number, job.State()})
		}
	}
	letters, next := make([]byte, 0, len(cells)), int32(0)
	for _, c := range cells {
		if c.column > next {
			letters = strconv.AppendInt(letters, int64(c.column-next), 10)
		}
		letters = append(letters, c.state.String()[0])
		next = c.column + 1
	}
	return string(letters)
}
