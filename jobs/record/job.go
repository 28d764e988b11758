package record

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

// closingTime is how long a job that has been canceled may take to record what it has done.
const closingTime = time.Second

// Job is one attempt at a job, on its way through the record.
type Job struct {
	access
	Origin
	// fresh says that the job has read the end of the record itself.
	fresh    bool
	action   schemas.Action
	Standing schemas.Standing
}

var _ jobs.Managed = (*Job)(nil)

// Job starts one that takes no answer from before since.
func (s *Store) Job(host jobs.Host, since time.Time, origin Origin) *Job {
	return &Job{access: access{Store: s, host: host, since: since}, Origin: origin}
}

// SetFence is for a job that another worker can take over. fence returns nil only while none can have done so.
func (j *Job) SetFence(fence func(context.Context) error) { j.fence = fence }

// Prepare reads ahead what Do will need, so that this costs no round trips of its own. The caller must wait for it.
func (j *Job) Prepare(ctx context.Context, action schemas.Action, spec schemas.Spec) (wait func()) {
	var reading sync.WaitGroup
	if j.Resource == nil {
		return reading.Wait
	}
	// Do meets any error again.
	if unread, old := j.age(time.Now().Add(-freshFor)); unread || old {
		reading.Go(func() { _ = j.open(ctx, freshFor) })
	}
	if action != schemas.Converge || j.Resource.Undoes != nil {
		return reading.Wait
	}
	declarations := catalog.Declarations(spec)
	if slices.ContainsFunc(declarations, func(decl schemas.Declaration) bool {
		file, _ := pathOf(decl.Thing)
		return file != "" && file != "/" && !j.isResolved(file)
	}) {
		reading.Go(func() { _, _ = j.locate(ctx, declarations) })
	}
	return reading.Wait
}

// Do is kind.Do. With a resource, it keeps the record and fills in the Standing.
func (j *Job) Do(ctx context.Context, task jobs.Job, kind jobs.Kind, action schemas.Action, spec schemas.Spec) (jobs.Report, error) {
	task.Managed, j.action = j, action
	if action == schemas.Adopt {
		return adopt(ctx, task, kind, spec)
	}
	if operation, is := spec.(schemas.Record); is {
		return j.operate(ctx, task, action, operation)
	}
	switch {
	case j.Resource == nil:
		return kind.Do(ctx, task, action, spec)
	case action == schemas.Observe:
		report, err := kind.Do(ctx, task, action, spec)
		if err == nil {
			err = j.look(ctx, freshFor)
		}
		if err == nil && j.Resource.Arriving && !j.Standing.Known && len(report.Drift) == 0 {
			err = j.readNote(ctx, false)
		}
		return report, err
	case j.Resource.Undoes != nil:
		task.Undoing = true
		return j.undo(ctx, task, kind, spec)
	}
	if j.Resource.Replays {
		replayed, err := j.replayed(ctx)
		if err != nil {
			return jobs.Report{}, err
		}
		j.Resource = replayed
		if replayed == nil {
			return kind.Do(ctx, task, action, spec)
		}
	}
	c := &change{Job: j, task: task, kind: kind, spec: spec}
	if kind.RunsOnce {
		return c.runOnce(ctx)
	}
	return c.converge(ctx)
}

// adopt claims the job only if the host matches the spec. The record stays as it is, since a plan sends it.
func adopt(ctx context.Context, task jobs.Job, kind jobs.Kind, spec schemas.Spec) (jobs.Report, error) {
	report, err := kind.Do(ctx, task, schemas.Observe, spec)
	if err != nil || len(report.Drift) > 0 {
		return report, err
	}
	return report, task.Claim(report, false)
}

// replayed is the resource that a replay is to enter. It is nil unless the record lacks that, or has it only from this replay.
func (j *Job) replayed(ctx context.Context) (resource *schemas.Resource, err error) {
	err = j.read(ctx, func(d *draft) {
		if known := d.resource(j.id()); known == nil || known.Came == j.Run {
			resource = j.Resource
		}
	})
	return resource, err
}

// read shows the record to a job that can do without it. A change goes by its very end.
func (j *Job) read(ctx context.Context, use func(*draft)) error {
	maxAge := freshFor
	if j.action == schemas.Converge && !j.fresh {
		maxAge, j.fresh = 0, true
	}
	err := j.open(ctx, maxAge)
	if err == nil {
		err = j.view(use)
	}
	if _, unusable := errors.AsType[*schemas.RecordFault](err); unusable {
		return nil
	}
	return err
}

// noteFault moves a fault of the record into the Standing.
func (j *Job) noteFault(err error) error {
	if fault, is := errors.AsType[*schemas.RecordFault](err); is {
		j.Standing.Fault = fault
		return nil
	}
	return err
}

// look reports how the resource stands.
func (j *Job) look(ctx context.Context, maxAge time.Duration) error {
	err := j.open(ctx, maxAge)
	if err == nil {
		err = j.view(func(d *draft) {
			own, _ := j.own(d)
			j.standing(d, &j.Standing)
			j.Standing.Acted = j.acted(own)
			if j.Standing.Known && own.Seen.Host != "" && own.Seen.Host != j.Host {
				j.Standing.Stamp = 0 // It counts the changes made under another name.
			}
		})
	}
	return j.noteFault(err)
}

// Keep implements jobs.Managed.
func (j *Job) Keep(ctx context.Context, files ...jobs.Entry) error {
	if len(files) == 0 || j.Resource != nil && j.Resource.NoBackup {
		return nil
	}
	if err := j.read(ctx, func(*draft) {}); err != nil {
		return err
	}
	unkept, err := j.backups.Keep(ctx, j.host, j.folder, files)
	if schemas.HasCode(err, schemas.CodePermission) || schemas.HasCode(err, schemas.CodeHost) {
		return schemas.Failf(schemas.CodeHost, "the old content cannot be kept, so it was not overwritten: %v", err).
			WithDetail("Make " + j.folder + " writable, or move the file away. A system_file can do without, with backup = false.")
	} else if err != nil {
		return err
	}
	paths := lists.Map(files, func(file jobs.Entry) string { return file.Path })
	j.Standing.Kept, j.Standing.Unkept = append(j.Standing.Kept, lists.Without(paths, unkept)...), append(j.Standing.Unkept, unkept...)
	return nil
}

// Pinned implements jobs.Managed.
func (j *Job) Pinned(ctx context.Context, manager string) (names []string, err error) {
	err = j.read(ctx, func(d *draft) {
		for thing, e := range d.entries() {
			name, isPackage := strings.CutPrefix(thing, schemas.ThingIn("", manager, ""))
			for _, s := range e.Stakes {
				if version := s.Wants["version"]; isPackage && version != "" && version != kinds.EnsureLatest {
					names = append(names, name)
				}
			}
		}
	})
	return names, err
}

// Leave implements jobs.Managed.
func (j *Job) Leave(reason string) { j.Standing.Left = append(j.Standing.Left, reason) }

// closing outlasts ctx, for the record of a change that has been made.
func closing(ctx context.Context) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(closingTime, cancel) })
	return longer, func() {
		stop()
		cancel()
	}
}
