package broker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"terraform.local/tfsystem/schemas"
)

// claimPatience bounds a claim on a shared queue, since the job holds its locks meanwhile.
const claimPatience = 5 * time.Second

// ErrOutOfTouch says that the broker did not confirm a claim in time. Release the
// job's locks, which its next owner may be waiting for, and begin again with Start.
var ErrOutOfTouch = errors.New("the broker does not answer")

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
	ctx := d.owned
	if d.tenure != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, claimPatience)
		defer cancel()
		err = d.queue.share.holdings.awaitCurrent(ctx, nil)
	}
	if err == nil && d.claim == nil {
		err = d.publishClaim(ctx, intent)
	}
	if err == nil && intent.Once && d.Job.Action == schemas.Converge {
		err = d.queue.link.sync()
	}
	if err == nil && intent.Once && d.Inherited() != nil && d.claim.Journal == "" {
		return "", schemas.Failf(schemas.CodeUnknown, "the job was started before and is not run twice; check the host to learn how it ended")
	}
	if err == nil && (d.tenure != nil || d.Inherited() != nil) {
		err = d.checkUnfinished(ctx)
	}
	switch {
	case err == nil:
		return d.claim.Journal, nil
	case errors.Is(err, errEnded):
		return "", err
	case ctx.Err() != nil && d.owned.Err() == nil:
		return "", ErrOutOfTouch
	}
	return "", schemas.Failf(schemas.CodeHost, "nothing was changed, since the job cannot be recorded: %v", err)
}

// AwaitOwnership waits until no other worker of a shared queue can have taken the job over, and fails if one has. It asks the broker nothing.
func (d *Delivery) AwaitOwnership(ctx context.Context) error {
	owned, cancel := context.WithCancelCause(d.owned)
	defer cancel(nil)
	defer context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })()
	return d.queue.share.holdings.awaitCurrent(owned, nil)
}

// Inherited returns another worker's claim of the job, if Start or Claim has found one.
func (d *Delivery) Inherited() *schemas.Claim {
	if d.claim == nil || d.claim.Nonce == d.nonce {
		return nil
	}
	return d.claim
}

func (d *Delivery) noteClaim(event *schemas.Event) {
	if event != nil {
		d.claim, d.claimer = cmp.Or(event.Claim, &schemas.Claim{Nonce: "none"}), event.Worker
	}
}

func (d *Delivery) publishClaim(ctx context.Context, intent Intent) error {
	claim, err := d.opened.claim()
	if err != nil {
		return err
	}
	d.nonce = cmp.Or(d.nonce, newID())
	claim.Nonce, claim.Sensitive = d.nonce, d.Job.Sensitive
	claim.Address, claim.Pool, claim.Sudo = clip(d.Job.Target.Address), clip(d.Job.Target.Pool), d.Job.Target.Sudo
	claim.Effects = d.effects(intent.Before)
	if resource, _ := d.Resource(); resource != nil && resource.Undoes == nil { // The job has failed already if it cannot be read.
		claim.Resource = &schemas.ResourceName{ID: clip(resource.ID), Project: clip(resource.Project), Kind: clip(resource.Kind), Key: clip(resource.Key)}
	}
	if d.tenure != nil {
		claim.Machine, claim.Journal = intent.Machine, intent.Journal
		if claim.Finding, err = d.describeFinding(ctx, intent); err != nil {
			return err
		}
	}
	event := d.newEvent(schemas.Claimed)
	event.Claim = &claim
	stored := &event
	if err = d.queue.link.record(ctx, &d.Job, stored, true); errors.Is(err, errTaken) {
		if stored, err = d.queue.link.findEvent(ctx, &d.Job, schemas.Claimed); stored == nil && err == nil {
			err = errors.New("its claim is neither free nor to be found")
		}
	}
	if err == nil {
		d.noteClaim(stored)
	}
	return err
}

// describeFinding lets a successor, which may find the change made, still report it and what it replaced.
func (d *Delivery) describeFinding(ctx context.Context, intent Intent) (finding *schemas.Finding, err error) {
	if !intent.Due {
		return nil, nil
	}
	finding = &schemas.Finding{Drift: clipDrift(intent.Drift)}
	var reply schemas.Reply
	if finding.Before, reply.Before, err = d.encodeState(intent.Before, nil); err == nil {
		finding.Reply, err = d.sealReply(ctx, reply)
	}
	return finding, err
}

// describe makes the part of a claim that is the same on every host.
func (q *Queue) describe(spec schemas.Spec, secrecy schemas.Secrecy) (claim schemas.Claim, err error) {
	if claim.Spec, err = schemas.Redact(spec, secrecy != schemas.KeepClear, q.pool.digest); err != nil {
		return claim, err
	}
	if len(claim.Spec) > maxReadable {
		claim.Spec = nil
	}
	commands, err := schemas.Commands(spec)
	if err != nil {
		return claim, err
	}
	if secrecy == schemas.KeepSealed && commands != nil && len(claim.Spec)+len(commands) <= maxReadable {
		claim.SealedCommands = q.pool.sealCommand(commands)
	}
	claim.WriteOnly = schemas.UnkeptFields(spec, secrecy)
	lasting, err := schemas.Lasting(spec, secrecy)
	if err == nil {
		claim.SealedSpec, err = q.archive.keep(q.link.alive, lasting)
	}
	return claim, err
}
