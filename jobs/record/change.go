package record

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
	"terraform.local/tfsystem/schemas/lists"
)

// change is a resource's converge: entered before it begins, and settled when it has ended.
type change struct {
	*Job
	task jobs.Job
	kind jobs.Kind
	spec schemas.Spec

	// The rest is set once the change is entered. before is the record's part of it until then.
	entered      bool
	found        any
	declarations []declaration
	before       contents
}

func (c *change) converge(ctx context.Context) (jobs.Report, error) {
	if err := c.adapt(ctx); err != nil {
		return jobs.Report{}, err
	}
	task := c.task
	task.Claim = func(found jobs.Report, due bool) error {
		if err := c.task.Claim(found, due); err != nil {
			return err
		}
		return c.begin(ctx, found.Before, due)
	}
	report, err := c.kind.Do(ctx, task, schemas.Converge, c.spec)
	return report, c.end(ctx, report, err)
}

// adapt takes out of the spec what others declare, and an act that has been done.
func (c *change) adapt(ctx context.Context) error {
	sparer, spares := c.spec.(schemas.Sparer)
	spares = spares && sparer.Sparing(func(string) bool { return false }) != nil
	if !spares && c.Resource.Occasion == "" {
		return nil
	}
	return c.read(ctx, func(d *draft) {
		if spares {
			c.spec = sparer.Sparing(func(thing string) bool { return c.declaredByOthers(d.entry(thing)) })
		}
		own, _ := c.own(d)
		if prompted, can := c.spec.(schemas.Triggered); can && c.acted(own) {
			c.spec, c.Standing.Acted = prompted.WithoutTriggers(), true
		}
	})
}

func (c *change) runOnce(ctx context.Context) (jobs.Report, error) {
	if err := c.begin(ctx, nil, false); err != nil || c.Standing.Acted {
		return jobs.Report{Before: struct{}{}}, c.end(ctx, jobs.Report{}, err)
	}
	report, err := c.kind.Do(ctx, c.task, schemas.Converge, c.spec)
	return report, c.end(ctx, report, err)
}

// Act is one half of a converge that spans connections, such as a reboot. The first, which has no report, says whether to go on.
func (j *Job) Act(ctx context.Context, spec schemas.Spec, report *jobs.Report) (due bool, err error) {
	j.action = schemas.Converge
	c := &change{Job: j, spec: spec, kind: jobs.Kind{RunsOnce: true}}
	err = c.begin(ctx, nil, false)
	if report != nil {
		err = c.end(ctx, *report, err)
	}
	return !j.Standing.Acted, err
}

// locate finds the real names of things.
func (j *Job) locate(ctx context.Context, declarations []schemas.Declaration) ([]declaration, error) {
	located := make([]declaration, len(declarations))
	for i, decl := range declarations {
		located[i].Declaration = decl
		if file, rest := pathOf(decl.Thing); file != "" && file != "/" {
			resolved, err := j.resolve(ctx, file)
			if err != nil {
				return nil, err
			}
			if resolved != file && resolved != "/" {
				located[i].real = resolved + rest
			}
		}
	}
	return located, nil
}

// declare asks the spec, with the undos that the record had before this change.
func (c *change) declare(d *draft, before, after any) []schemas.Declaration {
	var held []string
	for thing, e := range d.entries() {
		if declares(e, c.id()) {
			held = append(held, thing)
		}
	}
	slices.Sort(held)
	return catalog.Declare(c.spec, catalog.Change[any]{Before: before, After: after, Held: held, Undos: func(thing string) *schemas.UndoStep {
		if e := d.entry(thing); e != nil {
			return e.Undo
		}
		return nil
	}})
}

// begin enters the change, and keeps what it would overwrite.
func (c *change) begin(ctx context.Context, found any, due bool) error {
	c.found = found
	foreign, err := c.enterChange(ctx, due)
	switch undoable := slices.ContainsFunc(c.declarations, func(decl declaration) bool { return decl.Undo != nil }); {
	case errors.Is(err, jobs.ErrNoSpace) && !undoable: // It may be the very job that frees some.
		c.Standing.Fault = &schemas.RecordFault{Unwritable: true, Message: err.Error()}
	case c.noteFault(err) != nil:
		return err
	}
	c.entered = c.Standing.Fault == nil
	if c.entered && c.Standing.New && !due {
		if err := c.readNote(ctx, true); err != nil {
			return err
		}
	}
	for _, file := range foreign {
		const small = 64 << 10
		old, err := c.host.Inspect(ctx, file, jobs.Want{ContentUpTo: small})
		if err == nil && old.Type == schemas.Regular {
			err = c.Keep(ctx, old)
		}
		if err != nil {
			return c.end(ctx, jobs.Report{}, err)
		}
	}
	return nil
}

// enterChange returns the files in which the change replaces bytes that are not ours, even if the record cannot be written.
func (c *change) enterChange(ctx context.Context, due bool) (foreign []string, err error) {
	// The names of things do not depend on the record, so their links and trees can be looked up first.
	c.declarations, err = c.locate(ctx, c.declare(newLog().draft(), c.found, nil))
	if err != nil {
		return nil, err
	}
	located := c.declarations
	findForeign := func(d *draft) {
		foreign = nil
		for _, decl := range c.declarations {
			if due && decl.Overwrites != "" && !c.isOurs(d.entry(decl.Thing), decl) {
				foreign = append(foreign, decl.Overwrites)
			}
		}
	}
	findForeign(newLog().draft())
	var trees map[string]jobs.PathUse
	if err = c.open(ctx, freshFor); err == nil && len(located) > 0 {
		trees, err = c.treesAbove(ctx, located[0].Thing)
	}
	if err != nil {
		return foreign, err
	}
	err = c.commit(ctx, resetIfDamaged, func(d *draft) error {
		own, known := c.enter(d)
		c.inherit(d)
		c.declarations = slices.Clone(located)
		for i, decl := range c.declare(d, c.found, nil) {
			c.declarations[i].Declaration = decl
		}
		c.declarations = shareWithTrees(c.declarations, trees)
		if due && !c.Resource.Replays {
			if err := c.dispute(d, c.spec, c.declarations); err != nil {
				c.recordWants(d)
				return err
			}
		}
		findForeign(d)
		c.note(d, own, known)
		if due && c.Resource.Occasion == "" {
			c.countForPeers(d, c.declarations)
		}
		for _, decl := range c.declarations {
			c.Origin.declare(d, decl)
		}
		own.Run = c.Run
		if due && !c.Resource.Replays {
			own.Stamp = max(own.Stamp+1, c.Resource.Generation)
		}
		c.tellReplaced(d, func(former *resource) {
			if due {
				former.Stamp++
			}
		})
		c.Standing.Acted = c.Standing.Acted || c.kind.RunsOnce && c.acted(*own)
		if !c.Standing.Acted && c.Resource.Occasion != "" {
			own.Occasion, own.ActedIn = "", "" // If this fails, nobody knows what was last acted on.
		}
		c.collect(d)
		return nil
	})
	return foreign, err
}

// note remembers what a failure is to put back.
func (c *change) note(d *draft, own *resource, known bool) {
	c.Standing.New = !known
	c.before = newContents()
	if known {
		c.before.Resources[c.id()] = new(*own)
	}
	for _, decl := range c.declarations {
		c.before.Entries[decl.Thing] = d.entry(decl.Thing).clone()
	}
}

// recordWants records only what the resource now wants of the things that it has. Two that are to change alike can then do so in turn.
func (c *change) recordWants(d *draft) {
	d.change = newContents()
	for _, decl := range c.declarations {
		if e := d.entry(decl.Thing); e != nil {
			if s, held := e.Stakes[c.id()]; held && !s.Absent && !decl.Absent {
				c.addStake(d, decl.Declaration)
				d.editResource(c.id()).Refused = true
			}
		}
	}
}

// end settles the record, and returns the job's error.
func (c *change) end(ctx context.Context, report jobs.Report, failure error) error {
	if !c.entered {
		return failure
	}
	c.entered = false
	after := report.After
	clean := failure != nil && ctx.Err() == nil && !schemas.AsFailure(failure).Code.InDoubt()
	if clean && after == nil && !c.kind.RunsOnce {
		looked, err := c.kind.Do(ctx, c.task, schemas.Observe, c.spec)
		after, clean = looked.Before, err == nil
	}
	ctx, cancel := closing(ctx)
	defer cancel()
	released := false
	settle := func(d *draft) {
		if failure == nil {
			released = c.settle(d, report)
		} else if clean {
			c.takeBack(d, report, after)
		}
		c.collect(d)
	}
	// Most changes have said all in advance.
	needed := false
	err := c.view(func(d *draft) {
		settle(d)
		d.trim()
		needed = d.change.size() > 0
	})
	if err == nil && needed {
		err = c.commit(ctx, resetIfDamaged, func(d *draft) error {
			settle(d)
			return nil
		})
	}
	if errors.Is(err, jobs.ErrNoSpace) {
		err = &schemas.RecordFault{Unwritable: true, Message: err.Error()}
	}
	if err == nil {
		err = c.view(func(d *draft) { c.report(d, released) })
		c.compact(ctx)
	}
	return cmp.Or(failure, c.noteFault(err))
}

func (c *change) report(d *draft, sweeps bool) {
	c.standing(d, &c.Standing)
	c.Standing.Known = d.resource(c.id()) != nil
	c.Standing.Undoable = c.undoable(d)
	if len(c.declarations) > 0 {
		first := d.entry(c.declarations[0].Thing)
		c.Standing.Made = first != nil && first.Undo != nil
	}
	if sweeps {
		c.fillDue(d, &c.Standing)
	}
}

// settle follows a success. It reports whether the resource has anything to undo.
func (c *change) settle(d *draft, report jobs.Report) (released bool) {
	if d.resource(c.id()) == nil {
		return false // It was forgotten meanwhile.
	}
	declared := lists.Set(lists.Map(c.declarations, func(decl declaration) string { return decl.Thing }))
	if report.After != nil && !c.kind.RunsOnce {
		for _, decl := range c.declare(d, c.found, report.After) {
			e := d.entry(decl.Thing)
			if e != nil && decl.Amends {
				d.edit(decl.Thing).Undo = decl.Undo
			}
			if e != nil && slices.Contains(e.Wrote, schemas.AnyContent) && decl.Writes != "" {
				d.edit(decl.Thing).Wrote = []string{decl.Writes}
			}
		}
	}
	if c.Resource.Replays {
		return false // Its spec may be only a part of the resource's.
	}
	for _, thing := range c.withdraw(d, func(thing string, s stake) bool { return s.Listed && !declared[thing] }) {
		if d.entry(thing).released() && len(c.declarations) > 0 && slices.Contains(c.declarations[0].Displaces, thing) {
			d.remove(thing) // Its successor has taken over the undo.
		}
	}
	for thing, e := range d.entries() {
		if s, held := e.Stakes[c.id()]; held && !declared[thing] && s.Wants != nil {
			s.Wants = nil // It is no longer managed, and is undone when the resource leaves.
			d.edit(thing).Stakes[c.id()] = s
		}
		released = released || e.Last.ID == c.id() && e.Undo != nil && !e.Incidental && !e.Stuck && (e.released() || !declared[thing])
	}
	own := d.editResource(c.id())
	own.Cause = c.Resource.Cause
	if c.Resource.Occasion != "" && !c.Standing.Acted {
		own.Occasion, own.ActedIn = c.Resource.Occasion, c.Origin.Job
	}
	if c.kind.RunsOnce && report.Changed {
		own.Stamp, own.Seen = max(own.Stamp+1, c.Resource.Generation), c.Place
	}
	return released
}

// takeBack follows a failure. It strikes out what the change has not done, so that a later look decides anew.
func (c *change) takeBack(d *draft, report jobs.Report, after any) {
	undone := map[string]schemas.Declaration{}
	for _, decl := range c.declare(&draft{base: c.before}, after, nil) {
		undone[decl.Thing] = decl
	}
	begun := false
	for _, decl := range c.declarations {
		still := undone[decl.Thing]
		done := decl.Opaque || decl.Incidental || decl.Undo != nil && still.Undo == nil && !decl.tree.Made || decl.Writes != "" && still.Holds != decl.Holds
		begun = begun || done
		if e, old := d.entry(decl.Thing), c.before.Entries[decl.Thing]; !done && e != nil && c.sameOthers(e, old) {
			d.change.Entries[decl.Thing] = old
		}
	}
	switch old := c.before.Resources[c.id()]; {
	case d.resource(c.id()) == nil || begun || report.Changed && !c.kind.RunsOnce:
	case old != nil:
		d.editResource(c.id()).Stamp = old.Stamp
	default:
		forget(d, c.id())
	}
}

// sameOthers reports whether no other resource has come to a thing or left it.
func (c *change) sameOthers(now, before *entry) bool {
	others := func(e *entry) []string {
		if e == nil {
			return nil
		}
		return lists.Without(slices.Sorted(maps.Keys(e.Stakes)), []string{c.id()})
	}
	return slices.Equal(others(now), others(before))
}
