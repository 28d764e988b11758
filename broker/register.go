package broker

import (
	"context"
	"errors"
)

// ErrOutdated says that another worker has written an entry since it was read.
var ErrOutdated = errors.New("another worker has changed it since")

// A Register is a value that all the workers of a pool share.
type Register struct {
	link    *link
	subject string
}

// HostKeyRegister returns where the pool keeps the accepted keys of a host. The queue must be shared.
func (q *Queue) HostKeyRegister(host string) Register {
	return Register{q.link, poolsPrefix + token(q.share.self.Pool) + ".hostkeys." + token(host)}
}

// Read returns the value and its revision, or nil and 0.
func (r Register) Read(ctx context.Context) (value []byte, revision uint64, err error) {
	message, err := r.link.last(ctx, r.link.pools, r.subject)
	if message == nil {
		return nil, 0, err
	}
	return message.Data, message.Sequence, nil
}

// Write replaces the given revision. After ErrOutdated, read again: the other writer may have been an earlier try of this call.
func (r Register) Write(ctx context.Context, value []byte, revision uint64) error {
	err := r.link.publish(ctx, after(revision, newMessage(r.subject, value)))
	if errors.Is(err, errTaken) {
		return ErrOutdated
	}
	return err
}
