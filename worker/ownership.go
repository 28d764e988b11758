package worker

import (
	"encoding/json"
	"errors"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote/files"
)

// checkValidFor is how long the check that Start makes holds for a job that has not begun.
const checkValidFor = 3 * time.Second

// errCheckExpired asks for Start again, with the job's locks released.
var errCheckExpired = errors.New("the job must be checked again before it begins")

// start is the delivery's Start.
func (e *execution) start() error {
	err := e.delivery.Start()
	e.checkedAt = time.Now()
	return err
}

// checkExpired reports whether the submitter may have gone, or the deadline passed, since a job that has yet to begin was checked.
func (e *execution) checkExpired() bool {
	begun := e.claimed || e.journal != nil && e.journal.sent
	return e.queue.Shared() && !begun && time.Since(e.checkedAt) > checkValidFor<<e.relocks
}

// recheck follows a wait. The job must hold no lock, since this waits for a broker that is away.
func (e *execution) recheck() error {
	if !e.checkExpired() {
		return nil
	}
	return e.start()
}

func (e *execution) claim(found jobs.Report, due bool) error {
	_, err := e.delivery.Claim(broker.Intent{Machine: e.machine, Due: due, Before: found.Before, Drift: found.Drift})
	if err != nil {
		return err
	}
	if !e.claimed {
		e.claimed, e.claimedOn = true, found.Before
	}
	return e.checkMachine()
}

func (e *execution) firstFound() json.RawMessage {
	if claim := e.delivery.Inherited(); claim != nil && claim.Finding != nil {
		return claim.Finding.Before
	}
	state, _ := json.Marshal(e.claimedOn) // States always encode.
	return state
}

// checkMachine is for a claim that has only now turned out to be another worker's, for whom the name may lead elsewhere.
func (e *execution) checkMachine() error {
	if e.machine != e.boundMachine() {
		return schemas.Failf(schemas.CodeConflict, "another worker began the job on %s; apply again", e.boundMachine().Address)
	}
	return nil
}

// boundMachine is the only one that the job may go to, if there is one yet: what it has learnt and done holds for no other.
func (e *execution) boundMachine() schemas.Machine {
	if claim := e.delivery.Inherited(); claim != nil && claim.Machine != (schemas.Machine{}) {
		return claim.Machine
	}
	return e.machine
}

func (e *execution) fence() files.Fence {
	return files.Fence{Confirm: e.confirm, Connected: func() bool { return e.queue.Status().InTouch }}
}

// confirm renews the claim in the course of a change.
func (e *execution) confirm() error {
	if !e.claimed {
		return nil // The job is still only looking.
	}
	_, err := e.delivery.Claim(broker.Intent{})
	if errors.Is(err, broker.ErrClaimTimeout) {
		// Part of the change may be made, as after a broken connection.
		return errors.Join(err, schemas.Failf(schemas.CodeLost, "the broker did not answer during the change; apply again"))
	}
	return err
}
