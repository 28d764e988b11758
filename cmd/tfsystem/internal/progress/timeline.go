package progress

import (
	"maps"
	"slices"
	"time"

	"terraform.local/tfsystem/broker/history/summary"
)

const (
	maxSlots  = 120
	firstSlot = 10 * time.Millisecond
)

// Timeline is when a run's jobs ran.
type Timeline struct {
	// Lanes are in the order that their things first came up. Omitted counts the rest.
	Lanes   []Lane `json:"lanes"`
	Omitted int    `json:"omitted"`
	// Slots are Width long. Those in which no job ended are left out.
	Slots []Slot        `json:"slots"`
	Width time.Duration `json:"width"`
}

// Lane is one thing, on all hosts.
type Lane struct {
	Thing   Thing `json:"thing"`
	Reads   Span  `json:"reads,omitzero"`
	Changes Span  `json:"changes,omitzero"`
}

// Span is some jobs, and when they ran.
type Span struct {
	summary.Period
	// Ended counts the jobs by their State.
	Ended summary.Counts `json:"ended"`
	Open  int            `json:"open"`
}

// Slot counts the jobs that ended in a stretch of time, by their State.
type Slot struct {
	From  time.Time      `json:"from"`
	Ended summary.Counts `json:"ended"`
}

// histogram counts outcomes in slots, which grow wider as the run grows longer.
type histogram struct {
	width time.Duration
	span  summary.Period
	slots map[time.Time]*Slot
}

func (p *histogram) add(moment time.Time, state summary.State) {
	p.span.Cover(moment, moment)
	for p.width == 0 || p.span.Length()/p.width >= maxSlots {
		narrow := p.slots
		p.width, p.slots = max(firstSlot, 2*p.width), map[time.Time]*Slot{}
		for _, slot := range narrow {
			for i, count := range slot.Ended {
				p.slot(slot.From).Ended[i] += count
			}
		}
	}
	p.slot(moment).Ended[state]++
}

func (p *histogram) slot(moment time.Time) *Slot {
	from := moment.UTC().Truncate(p.width)
	if p.slots[from] == nil {
		p.slots[from] = &Slot{From: from}
	}
	return p.slots[from]
}

// Timeline has at most limit lanes.
func (r *Run) Timeline(now time.Time, limit int) Timeline {
	timeline := Timeline{Width: r.histogram.width, Omitted: max(0, len(r.columns.all)-limit)}
	copies := make([]column, min(limit, len(r.columns.all)))
	for i := range copies {
		copies[i] = *r.columns.all[i]
	}
	for job := range r.jobs.Open() {
		if c := r.columns.find(&job.Job); c != nil && int(c.number) < limit {
			span := copies[c.number].span(job.Action)
			span.Cover(job.Since, now)
			span.Open++
		}
	}
	for _, c := range copies {
		timeline.Lanes = append(timeline.Lanes, Lane{Thing: c.name(r.names), Reads: c.reads, Changes: c.changes})
	}
	for _, from := range slices.SortedFunc(maps.Keys(r.histogram.slots), time.Time.Compare) {
		timeline.Slots = append(timeline.Slots, *r.histogram.slots[from])
	}
	return timeline
}
