package jobstest

import (
	"crypto/rand"
	"errors"
	"fmt"

	"terraform.local/tfsystem/deploy/lab/rig"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
)

// maxUndos ends an undo that keeps coming due.
const maxUndos = 32

// resource submits the jobs that the provider does for one resource on one host.
type resource struct {
	rig  rig.Rig
	spec schemas.Spec
	own  schemas.Resource
}

func newResource(r rig.Rig, spec schemas.Spec) *resource {
	id := rand.Text()
	name := schemas.ResourceName{ID: id, Project: "conformance", Kind: spec.Kind(), Key: spec.Key()}
	return &resource{rig: r, spec: spec, own: schemas.Resource{ResourceName: name, Signature: id, Lineage: id, Arriving: true}}
}

// do runs a job through the host's record. With undoes, the job is the undo of those things.
func (r *resource) do(action schemas.Action, spec schemas.Spec, undoes ...string) (rig.Result, error) {
	own := r.own
	own.Undoes = undoes
	request := r.rig.Request(action, spec)
	request.Resource = &own
	result := r.rig.Do(request)
	switch {
	case result.Failure != nil:
		return result, fmt.Errorf("the %s of a %s failed: %w\n%s", action, spec.Kind(), result.Failure, result.Failure.Detail)
	case result.Standing == nil:
		return result, errors.New("the job did not reach the host's record")
	case result.Standing.Fault != nil:
		return result, result.Standing.Fault
	}
	if action == schemas.Converge {
		r.own.Arriving = false
	}
	return result, nil
}

// destroy withdraws the resource, and runs undos until none is due.
func (r *resource) destroy() error {
	result, err := r.do(schemas.Converge, schemas.Record{Op: schemas.Withdraw})
	for range maxUndos {
		if err != nil || len(result.Standing.Due) == 0 {
			return err
		}
		result, err = r.undoNewest(result.Standing.Due)
	}
	return fmt.Errorf("after %d undos, more are due", maxUndos)
}

// undoNewest runs the first undo, with those after it that the same job can do.
func (r *resource) undoNewest(due []schemas.Undo) (rig.Result, error) {
	var merged schemas.Spec
	var things []string
	for _, undo := range due {
		spec, err := catalog.DecodeUndo(undo.Step)
		if err != nil {
			return rig.Result{}, err
		}
		if completer, ok := r.spec.(schemas.Completer); ok {
			spec = completer.Complete(spec)
		}
		if merged != nil {
			merger, ok := merged.(schemas.Merger)
			if ok {
				spec, ok = merger.Merge(spec)
			}
			if !ok {
				break
			}
		}
		merged = spec
		things = append(things, undo.Thing)
	}
	return r.do(schemas.Converge, merged, things...)
}
