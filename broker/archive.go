package broker

import (
	"context"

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
	return a.bucket.putUnlessThere(ctx, object, func() ([]byte, error) {
		box, err := a.key.seal(plain, a.key.public)
		if err != nil {
			return nil, err
		}
		return box.Data, nil
	})
}
