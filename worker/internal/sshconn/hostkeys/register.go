package hostkeys

import (
	"cmp"
	"context"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/schemas"
)

// Register holds the accepted key of one host for all the workers of a pool.
type Register interface {
	// Read returns nil if there is no key yet.
	Read(ctx context.Context) (value []byte, revision uint64, err error)
	// Write fails unless revision is still the latest.
	Write(ctx context.Context, value []byte, revision uint64) error
}

// Share makes the store keep new keys in registers, and only read its files. It must precede the first Prepare.
func (s *Store) Share(ctx context.Context, registers func(name string) Register) {
	s.ledger = func(name string) *ledger { return &ledger{ctx, registers(name)} }
}

// ledger is to a pool what the first known_hosts file is to one machine.
type ledger struct {
	ctx      context.Context
	register Register
}

func (l *ledger) read() ([]entry, error) {
	value, _, err := l.register.Read(l.ctx)
	if err != nil {
		return nil, schemas.Failf(schemas.CodeLost, "cannot read the pool's host keys: %v; apply again", err)
	}
	if value == nil {
		return nil, nil
	}
	key, _, _, _, err := ssh.ParseAuthorizedKey(value)
	if err != nil {
		return nil, schemas.Failf(schemas.CodeHostKey, "the pool's record of the host's key is damaged; %s", acceptAnew)
	}
	return []entry{{key: key, learnt: true, pooled: true}}, nil
}

// learn offers the host's first key, and returns the one that stands.
func (l *ledger) learn(key ssh.PublicKey) ([]entry, error) {
	refusal := l.register.Write(l.ctx, ssh.MarshalAuthorizedKey(key), 0)
	if refusal == nil {
		return []entry{{key: key, learnt: true, pooled: true}}, nil
	}
	first, err := l.read()
	if first == nil {
		return nil, cmp.Or(err, error(schemas.Failf(schemas.CodeLost, "cannot add to the pool's host keys: %v; apply again", refusal)))
	}
	return first, nil
}

const acceptAnew = "give it a new instance_id in inventory, or set ssh.host_key to the new key"
