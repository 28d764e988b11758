package progress

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	"unique"

	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/schemas"
)

// StoryQuery selects changes. What is left empty selects all.
type StoryQuery struct {
	Host, ResourceID string
	// Key is a path, which takes in the blocks and sections of that file, or another thing's name.
	Key string
	// Before is an earlier Story's Older.
	Before Cursor
}

// Story is a page of what runs have changed, or failed to change, the newest first.
type Story struct {
	Changes []Change `json:"changes"`
	// Total counts those of all pages, and Newer those before this one.
	Total int `json:"total"`
	Newer int `json:"newer"`
	// Older leads to the next page, if there is one.
	Older Cursor `json:"older,omitzero"`
}

// Change is one job of a Story.
type Change struct {
	Time time.Time `json:"time"`
	Host string    `json:"host"`
	Origin
	Thing Thing `json:"thing"`
	Effect
}

// Origin is the run of a Change.
type Origin struct {
	Run       string `json:"run"`
	By        Person `json:"by"`
	Operation string `json:"operation,omitempty"`
	Actor     string `json:"actor,omitempty"`
	Commit    string `json:"commit,omitempty"`
	Labels    string `json:"labels,omitempty"`
}

// Effect is how a Change ended.
type Effect struct {
	State   summary.State `json:"state"`
	Removed bool          `json:"removed,omitempty"`
	Result  string        `json:"result"`
	// HookHost is where a rollout's step ran, if not on its host.
	HookHost string `json:"hook_host,omitempty"`
}

// Cursor is a change's place in the order of all. Pages that go by it stay as they are while changes are added.
type Cursor struct {
	unixNano int64
	number   int
}

// MarshalText implements encoding.TextMarshaler.
func (c Cursor) MarshalText() ([]byte, error) {
	return fmt.Appendf(nil, "%d-%d", c.unixNano, c.number), nil
}

// ParseCursor returns the zero Cursor, which is that of the first page, for any other text.
func ParseCursor(text string) (c Cursor) {
	if _, err := fmt.Sscanf(text, "%d-%d", &c.unixNano, &c.number); err != nil {
		return Cursor{}
	}
	return c
}

func newestFirst(a, b Cursor) int {
	return cmp.Or(cmp.Compare(b.unixNano, a.unixNano), cmp.Compare(b.number, a.number))
}

// changes has those of a whole history, in 32 bytes each. A shared queue has no index by path, and would have to be read for each question.
type changes struct{ all []storedChange }

type storedChange struct {
	unixNano int64
	host     unique.Handle[string]
	origin   unique.Handle[Origin]
	deed     unique.Handle[deed]
}

// A deed is what is the same on many hosts, and in many runs.
type deed struct {
	thing summary.Thing
	Effect
}

// add ignores a job that has neither changed anything nor failed to. A rollout's check only reads, but its failure is part of the change.
func (c *changes) add(job *summary.Job) {
	attempted := job.Action == schemas.Converge || job.Step != ""
	if state := job.State(); !job.Counts() || state != summary.Changed && (state != summary.Failed || !attempted) {
		return
	}
	origin := Origin{
		Run: job.Run.ID, By: personOf(job.Submitter, job.Run), Operation: job.Run.Operation, Actor: job.Run.Actor,
		Commit: summary.ShortCommit(job.Run), Labels: summary.LabelsText(job.Run),
	}
	done := deed{thingOf(job), Effect{State: job.State(), Removed: job.Removed(), Result: job.Result(), HookHost: hookHostOf(job)}}
	c.all = append(c.all, storedChange{job.Time.UnixNano(), unique.Make(job.ServedHost()), unique.Make(origin), unique.Make(done)})
}

func (q StoryQuery) matcher() func(storedChange) bool {
	host := unique.Make(q.Host)
	return func(c storedChange) bool {
		if q.Host != "" && c.host != host && c.deed.Value().HookHost != q.Host {
			return false
		}
		thing := c.deed.Value().thing
		return (q.ResourceID == "" || thing.ResourceID == q.ResourceID) && schemas.KeyFilter(q.Key).Has(thing.Key)
	}
}

// page returns a Story without its Changes, and those as they are kept.
func (c *changes) page(query StoryQuery, size int) (story Story, found []storedChange) {
	// Imported events are out of order, and workers' clocks differ.
	newest, matches := ranking[Cursor]{limit: size, compare: newestFirst}, query.matcher()
	for number, kept := range slices.Backward(c.all) {
		if !matches(kept) {
			continue
		}
		story.Total++
		if at := (Cursor{kept.unixNano, number}); query.Before != (Cursor{}) && newestFirst(at, query.Before) <= 0 {
			story.Newer++
		} else {
			newest.offer(at)
		}
	}
	for _, at := range newest.first {
		found = append(found, c.all[at.number])
	}
	if story.Newer+len(found) < story.Total {
		story.Older = newest.first[len(found)-1]
	}
	return story, found
}

func (n *names) ofChanges(found []storedChange) []Change {
	resourceIDs := make([]string, len(found))
	for i, c := range found {
		resourceIDs[i] = c.deed.Value().thing.ResourceID
	}
	n.learn(resourceIDs)
	told := make([]Change, len(found))
	for i, c := range found {
		done := c.deed.Value()
		told[i] = Change{Time: time.Unix(0, c.unixNano), Host: c.host.Value(), Origin: c.origin.Value(), Thing: n.of(done.thing), Effect: done.Effect}
	}
	return told
}
