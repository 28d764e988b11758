package record

import (
	"context"
	"errors"
	"slices"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
)

// errSpared ends an undo between its look and its change.
var errSpared = errors.New("it was left in place")

// undo runs a step that was due, if it still is now that its locks are held.
func (j *Job) undo(ctx context.Context, task jobs.Job, kind jobs.Kind, spec schemas.Spec) (report jobs.Report, err error) {
	things, due := j.Resource.Undoes, true
	var first entry
	err = j.commit(ctx, failIfDamaged, func(d *draft) error {
		needed := j.demand(d)
		due = len(things) > 0 && !slices.ContainsFunc(things, func(thing string) bool { return !j.isDue(needed, thing, d.entry(thing)) })
		if due {
			first = *d.entry(things[0])
		}
		return nil
	})
	j.fresh = true
	if err == nil && due {
		report, err = j.takeAway(ctx, task, kind, spec, first)
	}
	if err != nil {
		return report, j.noteFault(err)
	}
	ctx, cancel := closing(ctx)
	defer cancel()
	// A lock is a file, and keeps the directory above from going. Only the next of a Retry's kind must find all in order.
	if !first.Retry {
		task.Unlock()
	}
	left := j.Standing.Left
	err = j.commit(ctx, failIfDamaged, func(d *draft) error {
		j.Standing.Left = left
		if due {
			j.removeEntries(d, things, report)
		}
		j.collect(d)
		return nil
	})
	if first.Incidental {
		j.Standing.Left = nil
	}
	return report, j.reportDue(ctx, err)
}

// reportDue reports what is left to undo, after a change to the record.
func (j *Job) reportDue(ctx context.Context, err error) error {
	if err == nil {
		err = j.view(func(d *draft) { j.fillDue(d, &j.Standing) })
		j.compact(ctx)
	}
	return j.noteFault(err)
}

// takeAway spares a thing that a tree declares, or whose content is not ours.
func (j *Job) takeAway(ctx context.Context, task jobs.Job, kind jobs.Kind, spec schemas.Spec, e entry) (jobs.Report, error) {
	thing := j.Resource.Undoes[0]
	trees, err := j.treesAbove(ctx, thing)
	if err != nil || trees[thing].Declared {
		return jobs.Report{}, err
	}
	claim := task.Claim
	task.Claim = func(found jobs.Report, due bool) error {
		state, tells := found.Before.(schemas.Fingerprinted)
		wrote := slices.Concat(e.Wrote, trees[thing].Wrote)
		if tells && due && e.Wrote != nil && !slices.Contains(wrote, state.Fingerprint()) && !slices.Contains(wrote, schemas.AnyContent) {
			j.Leave("it holds what this resource did not write")
			return errSpared
		}
		return claim(found, due)
	}
	report, err := kind.Do(ctx, task, schemas.Converge, spec)
	if errors.Is(err, errSpared) {
		return jobs.Report{Before: report.Before}, nil
	}
	return report, err
}

// removeEntries takes things out of the record, now that their undo has run.
func (j *Job) removeEntries(d *draft, things []string, report jobs.Report) {
	final := report.After
	if final == nil {
		final = report.Before
	}
	kind, progress := "", false
	for _, thing := range things {
		e := d.entry(thing)
		if e == nil || !e.pending() {
			continue
		}
		spec, _ := catalog.DecodeUndo(j.undoOf(e)) // A command's has nothing to say.
		reason := catalog.Leaves(spec, final)
		kind, progress = e.Undo.Kind, progress || reason == ""
		if reason != "" && !slices.Contains(j.Standing.Left, reason) {
			j.Leave(reason)
		}
		if reason != "" && e.Retry {
			d.edit(thing).Stuck = true
		} else {
			d.remove(thing)
		}
	}
	for thing, e := range d.entries() {
		if progress && e.Stuck && e.Undo != nil && e.Undo.Kind == kind && !slices.Contains(things, thing) {
			d.edit(thing).Stuck = false
		}
	}
}
