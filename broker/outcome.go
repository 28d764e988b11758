package broker

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nkeys"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

func (d *Delivery) recordOutcome(ending Ending) error {
	if ending.Err != nil && d.backlog && d.claim == nil {
		if err := d.loadEarlierAttempt(); err != nil && !errors.Is(err, errEnded) {
			return err
		}
	}
	var first *schemas.Finding
	if claim := d.Inherited(); claim != nil {
		ending, first = d.takenOver(ending), claim.Finding
	}
	outcome := &schemas.Outcome{
		Status: schemas.Unchanged, Duration: schemas.Duration(ending.Duration.Round(time.Microsecond)),
		Machine: ending.Machine, Drift: wire.ClipDrift(ending.Drift),
	}
	reply := schemas.Reply{Standing: ending.Standing}
	if failure := schemas.AsFailure(ending.Err); failure != nil {
		outcome.Status, reply.Detail = schemas.Failed, failure.Detail
		outcome.Failure = &schemas.Failure{Code: failure.Code, Message: wire.Clip(failure.Message)}
		d.keepReason(outcome, failure)
	} else if ending.Changed {
		outcome.Status, outcome.Verb = schemas.Changed, takesAway(d.claim)
	}
	// A digest of a write-only value would let whoever has the key test guesses,
	// and what a job finds on a host may be one that an earlier job put there.
	var digestAfter func([]byte) string
	if d.opened != nil && !d.opened.writeOnly {
		digestAfter = d.opened.pool.Digest
	}
	var err error
	if outcome.Before, reply.Before, err = d.encodeState(ending.Before, nil); err != nil {
		return err
	}
	if outcome.After, reply.After, err = d.encodeState(ending.After, digestAfter); err != nil {
		return err
	}
	if outcome.Reply, err = d.sealReply(d.owned, reply); err != nil {
		return err
	}
	if first != nil {
		outcome.Drift, outcome.Before, outcome.FirstReply = first.Drift, first.Before, first.Reply
	}
	event := d.newEvent(schemas.Finished)
	event.Outcome = outcome
	if err := d.queue.conn.Record(d.owned, &d.Job, &event, d.claim != nil); !errors.Is(err, natsconn.ErrConflict) {
		return err
	}
	return nil // The first outcome stands.
}

// takesAway is the verb of a claim that sets and runs nothing, and otherwise empty.
func takesAway(claim *schemas.Claim) schemas.Verb {
	has := func(verb schemas.Verb) bool {
		return slices.ContainsFunc(claim.Effects, func(effect schemas.Effect) bool { return effect.Verb == verb })
	}
	switch {
	case claim == nil || has(schemas.Sets) || has(schemas.Runs):
		return ""
	case has(schemas.Reverts):
		return schemas.Reverts
	case has(schemas.Removes):
		return schemas.Removes
	}
	return ""
}

// nothingRan are the failures that tell of no change, which is true only of this worker's part.
var nothingRan = []schemas.Code{
	schemas.CodeUnreachable, schemas.CodeLogin, schemas.CodeHostKey, schemas.CodeSudo, schemas.CodeCanceled, schemas.CodeForbidden, schemas.CodeInvalid,
}

// takenOver makes an ending that of the whole job, which another worker began.
func (d *Delivery) takenOver(ending Ending) Ending {
	switch failure := schemas.AsFailure(ending.Err); {
	case failure == nil && d.claim.Finding != nil:
		ending.Changed = true
		if ending.After == nil {
			ending.After = ending.Before
		}
	case failure != nil && !ending.Whole && slices.Contains(nothingRan, failure.Code):
		ending.Err = schemas.Failf(schemas.CodeUnknown, "the worker %s began the job, so it may have taken effect; check the host. The worker that took it over reports: %s",
			d.claimer, failure.Message).WithDetail(failure.Detail)
	}
	return ending
}

// encodeState returns a state as the history shows it, and whole.
func (d *Delivery) encodeState(state any, digest func([]byte) string) (logged, whole json.RawMessage, err error) {
	if state == nil {
		return nil, nil, nil
	}
	if logged, err = schemas.Redact(state, d.Secrecy() != schemas.KeepClear, digest); err != nil {
		return nil, nil, err
	}
	if len(logged) > wire.MaxReadable {
		logged = nil
	}
	whole, err = json.Marshal(state)
	return logged, whole, err
}

// sealReply returns nil if there is nothing to say, or nobody to say it to.
func (d *Delivery) sealReply(ctx context.Context, reply schemas.Reply) (*schemas.Sealed, error) {
	if reply.Before == nil && reply.After == nil && reply.Detail == "" && reply.Standing == nil || !nkeys.IsValidPublicCurveKey(d.Job.ReplyKey) {
		return nil, nil
	}
	plain, err := json.Marshal(reply)
	if err != nil {
		return nil, err
	}
	sealed, err := d.queue.keys.Load().own.Seal(plain, d.Job.ReplyKey)
	if err != nil {
		return nil, err
	}
	return sealed, d.queue.conn.Transit.Spill(ctx, d.Job.Session, sealed, maxInline)
}
