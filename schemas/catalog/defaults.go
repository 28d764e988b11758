package catalog

import (
	"encoding/json"
	"reflect"
	"slices"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
)

// Base is embedded by a spec that has no Declare of its own.
type Base struct {
	// AsFound accepts whatever the host holds, and so can only be observed.
	AsFound bool `json:"as_found,omitempty"`
	// Undo marks a job that takes back an earlier one.
	Undo bool `json:"undo,omitempty"`
}

// AsFound returns a spec that accepts whatever the host holds.
func AsFound(spec schemas.Spec) schemas.Spec {
	lenient := field.Copy(reflect.ValueOf(spec))
	field.Set(lenient, "as_found", true)
	return specOf(lenient)
}

// Exists is a state's field of that name, and true if it has none.
func Exists(found any) bool {
	state := reflect.ValueOf(found)
	f, has := field.Of(state.Type()).Named("exists")
	return !has || f.In(state).Bool()
}

// comparison is a spec beside what a host holds.
type comparison struct {
	spec, found reflect.Value
	ensure      schemas.Ensure
	exists      bool
	// writeOnly pairs count for drift alone, since neither the record nor the state may hold their values.
	pairs, writeOnly []pair
}

// pair is a field of the spec that is no key, and what the state reports of it, in the same type.
type pair struct {
	field.Field
	wanted, found reflect.Value
}

func compare(spec schemas.Spec, found any) comparison {
	c := comparison{spec: reflect.ValueOf(spec), found: reflect.ValueOf(found), exists: Exists(found)}
	c.ensure = field.Get[schemas.Ensure](c.spec, "ensure")
	reported := field.Of(c.found.Type())
	for _, f := range field.Of(c.spec.Type()) {
		at := slices.IndexFunc(reported, func(r field.Field) bool { return r.Name == f.Name || slices.Contains(r.Args(field.Reports), f.Name) })
		if at < 0 || f.Has(field.Key) {
			continue
		}
		if p := (pair{f, f.In(c.spec), field.As(reported[at].In(c.found), f.Type)}); f.WriteOnly {
			c.writeOnly = append(c.writeOnly, p)
		} else {
			c.pairs = append(c.pairs, p)
		}
	}
	return c
}

func (p pair) isSet() bool   { return !p.wanted.IsZero() }
func (p pair) differs() bool { return p.isSet() && !field.Same(p.wanted, p.found) }

func (c comparison) isUndo() bool { return field.Get[bool](c.spec, "undo") }

// Compare is the default Drift. Unless ensure and the state's exists settle it, it names each field that is set,
// and that the state reports otherwise.
func Compare(spec schemas.Spec, found any) []schemas.Drift {
	c := compare(spec, found)
	if c.isUndo() && !c.exists {
		return nil // There is nothing left to restore.
	}
	drift, settled := c.ensure.Drift(c.exists)
	if settled || field.Get[bool](c.spec, "as_found") {
		return drift
	}
	for _, p := range slices.Concat(c.pairs, c.writeOnly) {
		if p.differs() {
			drift = append(drift, schemas.Drift(p.Name))
		}
	}
	return drift
}

func defaultDeclaration[State any](spec schemas.Spec, change Change[State]) schemas.Declaration {
	c := compare(spec, change.Before)
	thing := schemas.Declaration{Thing: schemas.ThingIn("", spec.Kind(), spec.Key()), Absent: c.ensure == schemas.Absent}
	if spec.Key() == spec.Kind() {
		thing.Thing = spec.Kind() // A host has only one.
	}
	if thing.Absent {
		return thing
	}
	thing.Wants = map[string]string{}
	for _, p := range c.pairs {
		if p.isSet() {
			thing.Wants[p.Name] = fingerprint(p.wanted)
		}
	}
	if removal := c.newUndo(); field.Set(removal, "ensure", schemas.Absent) {
		thing.Removal = schemas.StepOf(specOf(removal))
	}
	switch {
	case !change.Looked || len(Drift(spec, change.Before)) == 0:
	case !c.exists:
		thing.Undo = thing.Removal
	default:
		thing.Undo, thing.Amends = c.restoration(change.Earlier(thing.Thing))
	}
	return thing
}

func fingerprint(value reflect.Value) string {
	clean := field.Copy(value)
	field.Clean(clean)
	encoded, _ := json.Marshal(clean.Interface()) // Specs always encode.
	return schemas.FingerprintOf(string(encoded))
}

// newUndo returns a spec that names the same thing, and wants nothing of it yet.
func (c comparison) newUndo() reflect.Value {
	undo := reflect.New(c.spec.Type()).Elem()
	for _, f := range field.Of(undo.Type()).With(field.Key, field.Replace) {
		f.In(undo).Set(f.In(c.spec))
	}
	if !field.Set(undo, "undo", true) {
		panic(undo.Type().String() + " must embed catalog.Base, or have a Declare method")
	}
	return undo
}

// restoration is the undo that brings back what was found. An earlier one keeps its values, and only gains those
// of attributes that the spec has begun to manage since.
func (c comparison) restoration(earlier *schemas.UndoStep) (step *schemas.UndoStep, amends bool) {
	undo := c.newUndo()
	if earlier != nil {
		_ = json.Unmarshal(earlier.Spec, undo.Addr().Interface()) // The record has checked its lines.
	}
	if field.Get[schemas.Ensure](undo, "ensure") == schemas.Absent {
		return earlier, false
	}
	for _, p := range c.pairs {
		// A field that is no attribute is a part of what was found, such as whether the host had chosen the value itself.
		changes := p.differs() || p.Has(field.Required, field.Needed) || earlier == nil && !p.IsAttribute()
		if changes && p.In(undo).IsZero() && !p.found.IsZero() {
			p.In(undo).Set(p.found)
			amends = earlier != nil
		}
	}
	if field.Validate(specOf(undo)) != nil {
		return earlier, false // No job could bring that back.
	}
	return schemas.StepOf(specOf(undo)), amends
}

func defaultEffect(spec schemas.Spec, found any, thing string) schemas.Effect {
	c := compare(spec, found)
	effect := schemas.Effect{Verb: c.ensure.Verb(), Thing: thing}
	switch {
	case c.ensure == schemas.Absent:
	case c.isUndo():
		effect.Verb = schemas.Releases // What one machine had before is nothing to bring to another.
	case c.exists:
		for _, p := range c.pairs {
			effect.Leave(p.Has(field.Importable) && !p.isSet(), p.Name)
		}
	}
	return effect
}

func defaultFromState(spec schemas.Spec, found any, importing bool) schemas.Spec {
	c := compare(spec, found)
	held := field.Copy(c.spec)
	field.Set(held, "ensure", schemas.EnsureOf(c.exists))
	for _, p := range c.pairs {
		required := p.Has(field.Required, field.Needed, field.OneOf, field.Default)
		fills := !p.isSet() && (required || importing && p.Has(field.Importable))
		if c.exists && p.IsAttribute() && (p.differs() || fills) && (!required || !p.found.IsZero()) {
			p.In(held).Set(p.found)
		}
	}
	return specOf(held)
}

func specOf(value reflect.Value) schemas.Spec { return value.Interface().(schemas.Spec) }
