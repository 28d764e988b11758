package broker

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"

	"terraform.local/tfsystem/schemas"
)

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
	box, err := a.key.seal(plain, a.key.public)
	if err != nil {
		return err
	}
	return a.bucket.putBytes(ctx, object, box.Data)
}
