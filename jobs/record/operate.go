package record

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Kind is that of schemas.Record. Only a Job can do it.
var Kind = jobs.Custom(func(context.Context, jobs.Job, schemas.Action, schemas.Record) (jobs.Report, error) {
	return jobs.Report{}, schemas.Failf(schemas.CodeInvalid, "this job needs the host's record, and has none")
})

var errNoResource = schemas.Failf(schemas.CodeInvalid, "this record job needs a resource")

// machineScript prints what is the same through all names of a running machine. Containers share their kernel's boot.
// So do the jails of FreeBSD, which nothing here could tell apart: there it prints nothing.
const machineScript = `cat /proc/sys/kernel/random/boot_id 2>/dev/null || sysctl -n kern.bootsessionuuid 2>/dev/null || exit 0
readlink /proc/self/ns/pid 2>/dev/null || :`

// operate does a job that concerns the record alone. No thing changes, so it never counts as changed.
func (j *Job) operate(ctx context.Context, task jobs.Job, action schemas.Action, spec schemas.Record) (jobs.Report, error) {
	var state schemas.RecordState
	var err error
	switch {
	case spec.Changes() != (action == schemas.Converge):
		err = schemas.Failf(schemas.CodeInvalid, "the action of this record job cannot be %s", action)
	case j.Resource == nil && spec.Op != schemas.List && spec.Op != schemas.Forget && spec.Op != schemas.Identify:
		err = errNoResource
	case spec.Op == schemas.Identify:
		var printed string
		if printed, err = jobs.Must(ctx, j.host.Query, "identify the machine", machineScript); printed != "" {
			state.Machine = schemas.Digest([]byte(printed))[:16]
		}
	case spec.Op == schemas.List:
		state.Entries, err = j.list(ctx)
	case action == schemas.Observe:
		err = j.describe(ctx, spec.Op)
	default:
		if err = task.Claim(jobs.Report{}, false); err == nil {
			err = j.amend(ctx, spec)
		}
	}
	return jobs.Report{Before: state}, err
}

func (j *Job) describe(ctx context.Context, op schemas.RecordOp) error {
	maxAge := freshFor
	if op != "" {
		maxAge = 0
	}
	if err := j.look(ctx, maxAge); err != nil || j.Standing.Fault != nil {
		return err
	}
	err := j.view(func(d *draft) {
		j.Standing.Undoable = j.undoable(d)
		switch op {
		case schemas.Export:
			j.Standing.Exported = j.export(d)
		case schemas.Due:
			j.fillDue(d, &j.Standing)
		case schemas.Recall:
			j.Standing.Causes = j.causes(d)
		}
	})
	if err == nil && j.Resource.Arriving && !j.Standing.Known {
		err = j.readNote(ctx, false)
	}
	return j.noteFault(err)
}

func (j *Job) amend(ctx context.Context, spec schemas.Record) error {
	if spec.Op == schemas.Forget {
		return j.forget(ctx, spec.ID)
	}
	policy := damagePolicy(spec.Op == schemas.Withdraw)
	err := j.commit(ctx, policy, func(d *draft) error {
		o := j.Origin
		if spec.ByLineage {
			o = o.byLineage(d)
		}
		j.Origin, j.Standing.New = o, d.resource(o.id()) == nil
		o.operate(d, spec)
		o.collect(d)
		return nil
	})
	if err == nil {
		err = j.view(func(d *draft) {
			j.standing(d, &j.Standing)
			j.Standing.Undoable = j.undoable(d)
		})
	}
	if err == nil && j.Standing.New && spec.Op == schemas.Withdraw {
		err = j.readNote(ctx, true)
	}
	return j.reportDue(ctx, err)
}

func (o Origin) operate(d *draft, spec schemas.Record) {
	switch spec.Op {
	case schemas.Enter:
		own, _ := o.enter(d)
		own.Run, own.Cause = o.Run, o.Resource.Cause
		// Only a resource with nothing due enters so. A successor must learn that, under this name of the host too.
		own.Occasion = cmp.Or(own.Occasion, o.Resource.Occasion)
		o.inherit(d)
	case schemas.Drain:
		own, _ := o.enter(d)
		own.Drained = true
		o.tellReplaced(d, func(former *resource) { former.Drained = true })
	case schemas.Return:
		if d.resource(o.id()) != nil {
			d.editResource(o.id()).Drained = false
		}
		o.tellReplaced(d, func(former *resource) { former.Drained = false })
	case schemas.Acknowledge:
		if d.resource(o.id()) != nil {
			d.editResource(o.id()).Receipt = spec.Receipt
		}
	case schemas.Withdraw:
		own := d.editResource(o.id())
		own.ResourceName = o.Resource.ResourceName
		if own.Came == "" {
			own.Came, own.Seen = o.Run, o.Place
		}
		o.dropLost(d)
		o.inherit(d)
		o.leave(d, spec)
	}
}

// byLineage is the origin with the id under which the record has its resource.
func (o Origin) byLineage(d *draft) Origin {
	for id, r := range d.resources() {
		if d.resource(o.id()) == nil && r.Lineage == o.Resource.Lineage && !r.Succeeded {
			o.Resource = new(*o.Resource)
			o.Resource.ID = id
		}
	}
	return o
}

func (j *Job) forget(ctx context.Context, id string) error {
	err := j.commit(ctx, failIfDamaged, func(d *draft) error {
		if !forget(d, id) {
			return schemas.Failf(schemas.CodeNotFound, "the record has no resource with the id %q", id)
		}
		j.collect(d)
		return nil
	})
	j.compact(ctx)
	return err
}

func (j *Job) list(ctx context.Context) (rows []schemas.RecordEntry, err error) {
	if err := j.open(ctx, 0); err != nil {
		return nil, err
	}
	err = j.view(func(d *draft) {
		listed := map[string]bool{}
		for thing, e := range d.entries() {
			for id, s := range e.Stakes {
				if r := d.resource(id); r != nil {
					rows, listed[id] = append(rows, schemas.RecordEntry{Thing: thing, Resource: r.ResourceName, Status: status(e, s, r)}), true
				}
			}
			if e.pending() && e.Incidental {
				rows = append(rows, schemas.RecordEntry{Thing: thing, Resource: e.Last, Status: "made along the way"})
			} else if e.pending() {
				rows = append(rows, schemas.RecordEntry{Thing: thing, Resource: e.Last, Status: "undo pending"})
			}
		}
		for id, r := range d.resources() {
			if !listed[id] && (!r.Withdrawn || r.Drained) {
				rows = append(rows, schemas.RecordEntry{Thing: r.Key, Resource: r.ResourceName, Status: status(&entry{}, stake{}, r)})
			}
		}
	})
	slices.SortFunc(rows, func(a, b schemas.RecordEntry) int {
		return cmp.Or(strings.Compare(a.Thing, b.Thing), strings.Compare(a.Resource.ID, b.Resource.ID))
	})
	return rows, err
}

func status(e *entry, s stake, r *resource) string {
	words := []string{"found"}
	switch {
	case s.Absent:
		words[0] = "absent"
	case e.Undo != nil:
		words[0] = "ours"
	case r.Occasion != "" && r.Kind != (kinds.Service{}).Kind():
		words[0] = "ran"
	}
	if r.Drained {
		words = append(words, "drained")
	}
	if r.Doubt != (doubt{}) && !r.Doubt.Blind {
		words = append(words, "state lost")
	}
	return strings.Join(words, ", ")
}
