package drift

import (
	"context"
	"fmt"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/cmd/tfsystem/internal/output"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/recheck"
)

// Forget notes in the history that the chosen things are no longer managed. It dials no host, and lasts until a job sets them again.
func (c *Checker) Forget(ctx context.Context, out *output.Console) error {
	v, err := c.open(ctx)
	if err != nil {
		return err
	}
	defer v.close()
	if v.mistake != nil {
		return v.mistake
	}
	r, err := c.newRound(v)
	if err != nil {
		return err
	}
	var notes []job
	var failure error
	for _, check := range r.checks {
		check.recipient.Access = &schemas.Access{}
		for _, thing := range check.things {
			note, purpose := recheck.Unmanaged{}, schemas.Purpose{ResourceID: thing.job.ResourceID(), Bookkeeping: true}
			if purpose.ResourceID == "" {
				note.Job = thing.job.ID
			}
			notes = append(notes, job{
				check: check, key: purpose.ResourceID + note.Key(),
				request: func() broker.Request { return broker.Request{Action: schemas.Converge, Spec: note, Purpose: purpose} },
				ended: func(result broker.Result) {
					if result.Failure != nil {
						failure = fmt.Errorf("%s: %s: %w; --pool names other workers to make the note", check.name, thing.label(), result.Failure)
					} else {
						out.Line("%s: %s is no longer checked", check.name, thing.label())
					}
				},
			})
		}
	}
	r.send(ctx, notes)
	return failure
}
