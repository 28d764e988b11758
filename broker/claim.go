package broker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"

	"terraform.local/tfsystem/schemas"
)

// Claim records that the job is about to change its host, which it may do only
// if this succeeds. A job that was claimed before is refused, unless it is
// repeatable and has no outcome yet. Spec must have succeeded.
func (d *Delivery) Claim(repeatable bool) error {
	earlier, err := d.publishClaim()
	if err != nil {
		return schemas.Failf(schemas.CodeHost, "nothing was changed, since the job cannot be recorded: %v", err)
	}
	if !earlier {
		return nil
	}
	if !repeatable {
		return schemas.Failf(schemas.CodeUnknown, "the job was started before and is not run twice; check the host to learn how it ended")
	}
	if outcome, err := d.queue.link.findEvent(d.queue.link.alive, &d.Job, schemas.Finished); outcome == nil {
		return err
	}
	return schemas.Failf(schemas.CodeInvalid, "the job has ended already")
}

// publishClaim reports whether another claim came first.
func (d *Delivery) publishClaim() (earlier bool, err error) {
	link := d.queue.link
	claim, err := d.opened.claim()
	if err != nil {
		return false, err
	}
	claim.Nonce, claim.Sudo = newID(), d.Job.Target.Sudo
	event := newEvent(&d.Job, schemas.Claimed, d.queue.worker)
	event.Claim = &claim
	data, err := json.Marshal(event)
	if err != nil {
		return false, err
	}
	if err := link.publishFirst(link.alive, eventSubject(&d.Job, schemas.Claimed), data); !errors.Is(err, errTaken) {
		return false, err
	}
	stored, err := link.findEvent(link.alive, &d.Job, schemas.Claimed)
	return stored == nil || stored.Claim == nil || stored.Claim.Nonce != claim.Nonce, err
}

// describe makes the part of a claim that is the same on every host.
func (q *Queue) describe(spec schemas.Spec, sensitive bool) (claim schemas.Claim, err error) {
	if claim.Spec, err = schemas.Redact(spec, sensitive, q.pool.digest); err != nil {
		return claim, err
	}
	if len(claim.Spec) > maxReadable {
		claim.Spec = nil
	}
	lasting, err := schemas.Lasting(spec)
	if err == nil {
		claim.SealedSpec, err = q.archive.keep(q.link.alive, lasting)
	}
	return claim, err
}

// archive seals values for the log. A large one is stored once, under its keyed digest.
type archive struct {
	bucket  *bucket
	key     *poolKey
	writing singleflight.Group
}

func (a *archive) keep(ctx context.Context, plain []byte) (*schemas.Sealed, error) {
	kept := &schemas.Sealed{Sender: a.key.public, Recipient: a.key.public}
	if len(plain) <= maxRepeated {
		box, err := a.key.seal(plain, a.key.public)
		if err == nil {
			kept.Data = box.Data
		}
		return kept, err
	}
	kept.Object = a.key.digest(plain)
	_, err, _ := a.writing.Do(kept.Object, func() (any, error) { return nil, a.store(ctx, kept.Object, plain) })
	return kept, err
}

func (a *archive) store(ctx context.Context, object string, plain []byte) error {
	if _, err := a.bucket.open(ctx, object); !errors.Is(err, jetstream.ErrMsgNotFound) {
		return err
	}
	// A killed process may have left the first chunks.
	if err := a.bucket.remove(ctx, object); err != nil {
		return fmt.Errorf("%s: %w", a.bucket.name, err)
	}
	box, err := a.key.seal(plain, a.key.public)
	if err != nil {
		return err
	}
	return a.bucket.putBytes(ctx, object, box.Data)
}
