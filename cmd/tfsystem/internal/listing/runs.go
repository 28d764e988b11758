package listing

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/summary"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas"
)

// run is a summary.Run, with what only a listing needs.
type run struct {
	summary.Run
	hosts    map[string]bool
	selected bool
	// unfinished says that a job has yet to end, though it may be one that is in no count.
	unfinished bool
}

// runEntry is a run in JSON. Differing counts those of the unchanged jobs that are reads and found drift.
type runEntry struct {
	schemas.Run
	Submitter schemas.Submitter `json:"submitter,omitzero"`
	Started   time.Time         `json:"started,omitzero"`
	Latest    time.Time         `json:"latest,omitzero"`
	Hosts     int               `json:"hosts"`
	Jobs      map[string]int    `json:"jobs"`
	Differing int               `json:"differing,omitempty"`
}

// Runs lists, oldest first, the runs that have a selected job. It counts their jobs in every state.
func Runs(ctx context.Context, log *history.Log, query summary.Query, table *output.Table) error {
	runs := map[string]*run{}
	err := summary.Query{Filter: query.Filter}.Jobs(ctx, log, func(job *summary.Job) error {
		if runs[job.Run.ID] == nil {
			runs[job.Run.ID] = &run{hosts: map[string]bool{}}
		}
		r := runs[job.Run.ID]
		r.Add(job)
		if job.Kind != schemas.NoteKind {
			r.hosts[job.Host] = true
		}
		r.unfinished = r.unfinished || !job.State().Ended()
		r.selected = r.selected || query.Matches(job) && (query.Shows(job) || len(query.States) == 0)
		return nil
	})
	maps.DeleteFunc(runs, func(_ string, r *run) bool { return !r.selected })
	byStart := func(a, b *run) int { return cmp.Or(a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID)) }
	table.Header = []string{"STARTED", "RUN", "WHO", "DID", "FOLDER", "COMMIT", "LABELS", "TOOK", "HOSTS", "JOBS"}
	for _, r := range slices.SortedFunc(maps.Values(runs), byStart) {
		err = cmp.Or(err, table.Add(r.entry(), r.row()))
	}
	return err
}

func (r *run) entry() runEntry {
	byStatus := map[string]int{}
	for i, count := range r.Jobs {
		state := summary.State(i)
		if state == summary.Differs {
			state = summary.Unchanged
		}
		if count > 0 {
			byStatus[state.String()] += count
		}
	}
	return runEntry{r.Run.Run, r.Submitter, r.Started, r.Latest, len(r.hosts), byStatus, r.Jobs[summary.Differs]}
}

func (r *run) row() []string {
	var counts []string
	for _, state := range []summary.State{summary.Running, summary.Queued, summary.Failed, summary.Changed, summary.Differs, summary.Unchanged} {
		label := state.String()
		if state == summary.Differs {
			label = "differing"
		}
		if r.Jobs[state] > 0 {
			counts = append(counts, fmt.Sprint(r.Jobs[state], " ", label))
		}
	}
	who, ifNone := summary.WithActor(cmp.Or(r.Who(), "-"), r.Run.Run), "no changes"
	if r.unfinished {
		ifNone = "running"
	}
	return []string{
		output.Time(r.Started), cmp.Or(r.ID, "-"), who, cmp.Or(r.Operation, "-"), cmp.Or(r.Dir, "-"),
		cmp.Or(summary.ShortCommit(r.Run.Run), "-"), cmp.Or(summary.LabelsText(r.Run.Run), "-"),
		output.Duration(r.Length()), strconv.Itoa(len(r.hosts)), cmp.Or(strings.Join(counts, ", "), ifNone),
	}
}
