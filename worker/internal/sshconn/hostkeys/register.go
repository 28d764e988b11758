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

func readRegister(ctx context.Context, register Register) ([]entry, error) {
	value, _, err := register.Read(ctx)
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

// addToRegister offers the host's first key, and returns the one that stands.
func addToRegister(ctx context.Context, register Register, key ssh.PublicKey) ([]entry, error) {
	refusal := register.Write(ctx, ssh.MarshalAuthorizedKey(key), 0)
	if refusal == nil {
		return []entry{{key: key, learnt: true, pooled: true}}, nil
	}
	first, err := readRegister(ctx, register)
	if first == nil {
		return nil, cmp.Or(err, error(schemas.Failf(schemas.CodeLost, "cannot add to the pool's host keys: %v; apply again", refusal)))
	}
	return first, nil
}

const acceptAnew = "give it a new instance_id in inventory, or set ssh.host_key to the new key"
