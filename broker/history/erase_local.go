package history

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"terraform.local/tfsystem/broker/internal/archive"
	"terraform.local/tfsystem/broker/internal/store"
	"terraform.local/tfsystem/broker/internal/wire"
)

func (l *local) newEraser() eraser { return l }

func (l *local) survey(ctx context.Context, each func(Entry) error) error {
	return l.read(ctx, Filter{}, each, nil)
}

// passErased calls each with the stand-ins for events that were seen before.
func passErased(ctx context.Context, sources []archive.Source, seen archive.Seen, each func(archive.Record) error) error {
	return archive.Merge(ctx, sources, archive.Seen{}, func(record archive.Record) error {
		if record.Sequence > seen[record.Stream] {
			return nil
		}
		if entry, _ := parseEntry(record.Subject, record.Data, record.Expires); entry.Event == nil || entry.Event.Erased == nil {
			return nil
		}
		return each(record)
	})
}

// erase leaves no store, since what NATS has deleted stays in its files, and writes the archive's files anew.
func (l *local) erase(ctx context.Context, plan *ErasePlan) ([]string, error) {
	err := store.RemoveCopies(l.dir.History())
	if err == nil {
		err = store.ArchiveAll(ctx, l.dir.History(), archiveWait)
	}
	if errors.Is(err, store.ErrBusy) {
		return nil, fmt.Errorf("%s is in use by a plan or an apply; let that end", l.dir)
	}
	if err != nil {
		return nil, err
	}
	// An erase that was killed may have left a file whose events the survey passed over, as they are in its successor too.
	jobs, tokens := map[JobName]*storedJob{}, map[string]bool{}
	for _, job := range slices.Concat(plan.targets, plan.earlier) {
		jobs[job.JobName], tokens[job.token] = job, true
	}
	err = l.archive.Rewrite(ctx, plan.needed, func(record archive.Record) ([]byte, error) {
		if !tokens[wire.LastToken(record.Subject)] { // Most need not be parsed.
			return record.Data, nil
		}
		entry, err := parseEntry(record.Subject, record.Data, record.Expires)
		if err != nil || entry.Event == nil || jobs[nameOf(entry.Event)] == nil {
			return record.Data, err
		}
		return plan.replacement(entry.Event, jobs[nameOf(entry.Event)])
	})
	if err == nil {
		err = store.RemoveCopies(l.dir.History()) // One may have been made meanwhile.
	}
	if err != nil {
		return nil, err
	}
	return []string{string(l.dir)}, nil
}
