package progress

import (
	"cmp"
	"slices"
	"time"

	"terraform.local/tfsystem/broker/history/summary"
)

// Standing is where a host is in a run.
type Standing string

// The standings.
const (
	// Done has no unfinished job for now. In a run that only reads, it is as it should be.
	Done Standing = "done"
	// Drifted is done, but differs in something that the run has not changed.
	Drifted Standing = "drifted"
	Running Standing = "running"
	// NoWorker has jobs only for pools that no worker serves.
	NoWorker Standing = "no_worker"
	// Waiting has its turn in a rollout still to come, and NotReached had when the rollout stopped.
	Waiting    Standing = "waiting"
	NotReached Standing = "not_reached"
	// CutShort was in the middle of its turn when the provider went. It may be out of service.
	CutShort Standing = "cut_short"
	Failed   Standing = "failed"
)

// host is one row of a run.
type host struct {
	name string
	// version is the run's at the latest news of the host, and shown its standing in the latest Grid.
	version int
	shown   Standing
	// cells is in the order of the columns.
	cells []cell
	open  []*summary.Tracked
	turns []turn
	// hookHosts have run steps on its behalf.
	hookHosts []string

	// failures are those that stand, oldest first. everFailed stays when a retry has ended them.
	failures   []failure
	everFailed bool
	// drift is what the first read that found any has found, in the column drifted.
	drift   string
	drifted *column
	longest time.Duration
	slowest *column
}

// A turn is a host's part in a rollout.
type turn struct {
	rollout        *rollout
	begun, through bool
}

// cell is the jobs of one host in one column.
type cell struct {
	column int32
	// state is the greatest of theirs.
	state summary.State
	// converged says that one was a change, which settles what a read has found.
	converged, removed bool
}

// hookHostOf is where a job runs, if that is not its own host.
func hookHostOf(job *summary.Job) string {
	if job.ServedHost() == job.Host {
		return ""
	}
	return job.Host
}

// raise adds a job to a host's cells.
func raise(cells []cell, by cell) []cell {
	at, found := slices.BinarySearchFunc(cells, by, func(a, b cell) int { return cmp.Compare(a.column, b.column) })
	if !found {
		return slices.Insert(cells, at, by)
	}
	c := &cells[at]
	c.state, c.converged, c.removed = max(c.state, by.state), c.converged || by.converged, c.removed || by.removed
	if c.converged && c.state == summary.Differs {
		c.state = summary.Unchanged
	}
	return cells
}

// letter is the first of the state, or x for a removal.
func (c cell) letter() byte {
	if c.removed && c.state == summary.Changed {
		return 'x'
	}
	return c.state.String()[0]
}

func (c cell) differs() bool { return c.state == summary.Differs }

func (h *host) addTurn(r *rollout, through bool) {
	if at := slices.IndexFunc(h.turns, func(t turn) bool { return t.rollout == r }); at >= 0 {
		h.turns[at].through = h.turns[at].through || through
	} else {
		h.turns = append(h.turns, turn{rollout: r, through: through})
	}
}

// beginTurns takes a change that a resource makes on the host. A rollout's first is a mark in the host's record.
func (h *host) beginTurns(resourceID string) {
	for i := range h.turns {
		h.turns[i].begun = h.turns[i].begun || h.turns[i].rollout.thing.ResourceID == resourceID
	}
}

func (r *Run) standingOf(h *host, now time.Time, pools Pools) Standing {
	switch {
	case len(h.failures) > 0:
		return Failed
	case slices.ContainsFunc(h.open, pools.serve):
		return Running
	case len(h.open) > 0:
		return NoWorker
	}
	standing := Done
	if slices.ContainsFunc(h.cells, cell.differs) {
		standing = Drifted
	}
	for _, turn := range h.turns {
		if turn.through {
			continue
		}
		switch state := r.stateOf(turn.rollout, now); {
		case state == "":
		case state == RolloutRunning && turn.begun:
			return Running
		case turn.begun:
			return CutShort
		case state != RolloutRunning:
			standing = NotReached
		case standing != NotReached:
			standing = Waiting
		}
	}
	return standing
}
