package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/seal"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/catalog"
)

// ErrClaimTimeout says that the broker did not confirm a claim in time. Release the
// job's locks, which its next owner may be waiting for, and begin again with Start.
var ErrClaimTimeout = errors.New("the broker does not answer")

var errRanBefore = schemas.Failf(schemas.CodeUnknown, "the job was started before and is not run twice; check the host to learn how it ended")

// Intent is what a job is about to do.
type Intent struct {
	// Once marks a command, which must not run twice.
	Once bool
	// Journal names a place that has been prepared on the host, where only one start of the command can succeed.
	Journal string
	Machine schemas.Machine
	// Due says that there is something to change. Before and Drift are then what the job has found.
	Due    bool
	Before any
	Drift  []schemas.Drift
}

// Claim records that the job is about to change its host, which it may do only if this
// succeeds. Call it with the job's locks held, and again each time that it has taken them
// anew: that is what keeps a worker that wakes from a pause from undoing later jobs.
//
// It returns the journal to use, which is an earlier worker's if that one claimed
// the job first. A command that was claimed without one is refused. Spec must have succeeded.
func (d *Delivery) Claim(intent Intent) (journal string, err error) {
	switch err := d.owner.claim(d, intent); {
	case err == nil:
		return d.claim.Journal, nil
	case errors.Is(err, errEnded), errors.Is(err, errRanBefore), errors.Is(err, ErrClaimTimeout):
		return "", err
	default:
		return "", schemas.Failf(schemas.CodeHost, "nothing was changed, since the job cannot be recorded: %v", err)
	}
}

// ensureClaim publishes a claim unless the job is known to have one. complete may add to the claim first.
func (d *Delivery) ensureClaim(ctx context.Context, intent Intent, complete func(*schemas.Claim) error) error {
	if d.claim == nil {
		if err := d.publishClaim(ctx, intent, complete); err != nil {
			return err
		}
	}
	if err := d.checkClaimant(); err != nil {
		return err
	}
	if intent.Once && d.Job.Action == schemas.Converge {
		if err := d.queue.conn.Sync(); err != nil {
			return err
		}
	}
	if intent.Once && d.Inherited() != nil && d.claim.Journal == "" {
		return errRanBefore
	}
	return nil
}

// AwaitOwnership waits until no other worker of a shared queue can have taken the job over, and fails if one has. It asks the broker nothing.
func (d *Delivery) AwaitOwnership(ctx context.Context) error {
	owned, cancel := context.WithCancelCause(d.owned)
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })()
	return d.owner.AwaitCurrent(owned)
}

// Inherited returns another worker's claim of the job, if Start or Claim has found one.
func (d *Delivery) Inherited() *schemas.Claim {
	if d.claim == nil || d.claim.Nonce == d.nonce {
		return nil
	}
	return d.claim
}

func (d *Delivery) setClaim(event *schemas.Event) {
	if event != nil {
		d.claim, d.claimer, d.claimant = cmp.Or(event.Claim, &schemas.Claim{Nonce: "none"}), event.Worker, event.Submitter
	}
}

func (d *Delivery) publishClaim(ctx context.Context, intent Intent, complete func(*schemas.Claim) error) error {
	claim, err := d.opened.claim()
	if err != nil {
		return err
	}
	d.nonce = cmp.Or(d.nonce, wire.NewID())
	claim.Nonce, claim.Sensitive = d.nonce, d.Job.Sensitive
	claim.Address, claim.Pool, claim.Sudo = wire.Clip(d.Job.Target.Address), wire.Clip(d.Job.Target.Pool), d.Job.Target.Sudo
	claim.Effects = d.effects(intent.Before)
	if resource, _ := d.Resource(); resource != nil && resource.Undoes == nil { // The job has failed already if it cannot be read.
		claim.Resource = &schemas.ResourceName{ID: wire.Clip(resource.ID), Project: wire.Clip(resource.Project), Kind: wire.Clip(resource.Kind), Key: wire.Clip(resource.Key)}
	}
	if err := complete(&claim); err != nil {
		return err
	}
	event := d.newEvent(schemas.Claimed)
	event.Claim = &claim
	stored := &event
	if err = d.queue.conn.Record(ctx, &d.Job, stored, true); errors.Is(err, natsconn.ErrConflict) {
		if stored, err = d.queue.conn.FindEvent(ctx, &d.Job, schemas.Claimed); stored == nil && err == nil {
			err = errors.New("the broker refused its claim as a duplicate, but has no earlier one")
		}
	}
	if err == nil {
		d.setClaim(stored)
	}
	return err
}

// newClaim makes the part of a claim that is the same on every host.
func (q *Queue) newClaim(pool *seal.PoolKey, spec schemas.Spec, secrecy schemas.Secrecy) (claim schemas.Claim, err error) {
	if claim.Spec, err = schemas.Redact(spec, secrecy != schemas.KeepClear, pool.Digest); err != nil {
		return claim, err
	}
	if len(claim.Spec) > wire.MaxReadable {
		claim.Spec = nil
	}
	commands, err := schemas.Commands(spec)
	if err != nil {
		return claim, err
	}
	if secrecy == schemas.KeepSealed && commands != nil && len(claim.Spec)+len(commands) <= wire.MaxReadable {
		claim.SealedCommands = pool.Commands.SealToSelf(commands)
	}
	claim.WriteOnly = schemas.UnkeptFields(spec, secrecy)
	lasting, err := schemas.Lasting(spec, secrecy)
	if err == nil {
		claim.SealedSpec, err = q.sealForHistory(pool, lasting)
	}
	return claim, err
}

// maxEffects is some two thousand packages.
const maxEffects = 256 << 10

// effects says what the job is about to settle, given what it has found.
func (d *Delivery) effects(found any) []schemas.Effect {
	if d.Job.Action == schemas.Observe || d.Job.Restates {
		return nil
	}
	digest := d.opened.pool.Digest
	effects := catalog.Effects(d.opened.spec, found, digest)
	if renaming, is := d.opened.spec.(schemas.Renaming); is && d.Job.Action == schemas.Adopt {
		effects = renaming.UnderFormerName(effects)
	}
	if encoded, _ := json.Marshal(effects); len(encoded) > maxEffects { // They always encode.
		// The spec then counts as one thing, which replay takes whole.
		return []schemas.Effect{{Verb: schemas.Sets, Thing: d.Job.Kind + ":" + digest([]byte(d.Job.Key))}}
	}
	return effects
}

// sealForHistory stores a large value once, under its keyed digest.
func (q *Queue) sealForHistory(pool *seal.PoolKey, plain []byte) (*schemas.Sealed, error) {
	kept := &schemas.Sealed{Sender: pool.Public, Recipient: pool.Public}
	sealed := func() []byte { return pool.SealToSelf(plain).Data }
	if len(plain) <= maxRepeated {
		kept.Data = sealed()
		return kept, nil
	}
	kept.Object = pool.Digest(plain)
	_, err, _ := q.storing.Do(kept.Object, func() (any, error) { return nil, q.conn.Content.PutIfAbsent(q.conn.Alive, kept.Object, sealed) })
	return kept, err
}
