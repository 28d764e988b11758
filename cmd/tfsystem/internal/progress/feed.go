package progress

import (
	"time"

	"terraform.local/tfsystem/broker/history"
)

// restFactor bounds the share of the time that goes into reading a fold anew. On a busy shared queue, reads expire all the time.
const restFactor = 10

type fold interface {
	Add(entry history.Entry, now time.Time)
}

// A feed follows a log with a fold. A fold cannot forget, so when the log has, the feed fills another and then swaps them.
// Its Monitor's lock guards it.
type feed[F fold] struct {
	filter history.Filter
	fresh  func() F

	// fold is the first from the start, and a later one only once that has caught up. number differs for each fold of a Monitor.
	fold     F
	number   int
	caughtUp bool
	// asked is when somebody last looked at it.
	asked time.Time

	// edition is the log's from before the latest reading began.
	edition    history.Edition
	began      time.Time
	reading    bool
	restsUntil time.Time
	stop       func()
}

func (f *feed[F]) read(m *Monitor) {
	m.folds++
	next, number, stopOld := f.fresh(), m.folds, f.stop
	if !f.caughtUp {
		f.fold, f.number, stopOld = next, number, func() {}
	}
	var stopNext func()
	stopNext = m.follow(f.filter, func(entry history.Entry) {
		next.Add(entry, time.Now())
		if !entry.CaughtUp {
			return
		}
		if f.caughtUp {
			f.restsUntil = time.Now().Add(restFactor * time.Since(f.began))
		}
		stopOld()
		f.fold, f.number, f.caughtUp, f.reading, f.stop = next, number, true, false, stopNext
	})
	f.edition, f.began, f.reading, f.stop = m.edition, time.Now(), true, func() { stopOld(); stopNext() }
}

func (f *feed[F]) isWatched() bool { return time.Since(f.asked) < unwatchedAfter }

// renew reads anew if the log has lost events that the fold may have.
func (f *feed[F]) renew(m *Monitor) {
	if f.edition != m.edition && !f.reading && f.isWatched() && time.Now().After(f.restsUntil) {
		f.read(m)
	}
}
