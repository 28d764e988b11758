package broker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"terraform.local/tfsystem/broker/internal/seal"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas/wait"
)

// poolKeysInterval is how often a worker looks for new pool keys in its folder.
const poolKeysInterval = time.Second

// keyring is a worker's keys at one time.
type keyring struct {
	// own seals replies, and opens the jobs that name no key; byPublic opens the others.
	own      *seal.Key
	byPublic map[string]*seal.Key
	// pool protects what the history keeps.
	pool *seal.PoolKey
	// public lists the pool's keys, newest first.
	public []string
}

// newKeyring takes the pool's keys newest first.
func newKeyring(own *seal.Key, pool ...*seal.PoolKey) *keyring {
	ring := &keyring{own: own, byPublic: map[string]*seal.Key{"": own, own.Public: own}, pool: pool[0]}
	for _, key := range pool {
		ring.byPublic[key.Public], ring.public = key.Key, append(ring.public, key.Public)
	}
	return ring
}

func parseKeyring(seeds []string) (_ *keyring, err error) {
	pool := make([]*seal.PoolKey, len(seeds))
	for i, seed := range seeds {
		if pool[i], err = seal.ParsePoolKey(seed); err != nil {
			return nil, err
		}
	}
	return newKeyring(pool[0].Key, pool...), nil
}

func (r *keyring) find(public string) (*seal.Key, error) {
	if key := r.byPublic[public]; key != nil {
		return key, nil
	}
	return nil, fmt.Errorf("it is sealed to the pool key %.60s, which this worker lacks; give it the current keys/worker folder", public)
}

// followPoolKeys takes up the keys that a rotation adds to the folder, until ctx ends. seeds are those in use.
func (q *Queue) followPoolKeys(ctx context.Context, folder keys.Folder, seeds []string) {
	for fault := ""; wait.Sleep(ctx, poolKeysInterval); {
		found, err := folder.PoolSeeds()
		if err == nil && !slices.Equal(found, seeds) {
			err = q.replacePoolKeys(seeds, found)
		}
		if err == nil {
			seeds, fault = found, ""
		} else if err.Error() != fault {
			fault = err.Error()
			q.conn.Log.Warn("the pool keys were not reloaded, and the earlier ones stay in use", "cause", err)
		}
	}
}

func (q *Queue) replacePoolKeys(old, found []string) error {
	if slices.ContainsFunc(old, func(seed string) bool { return !slices.Contains(found, seed) }) {
		return errors.New("the folder lacks a key that queued jobs may be sealed to")
	}
	ring, err := parseKeyring(found)
	if err != nil {
		return err
	}
	// Providers hear of a key only once it opens their jobs.
	q.keys.Store(ring)
	q.rebalancer.OfferKeys(ring.public)
	q.conn.Log.Info("reloaded the pool keys", "newest", ring.pool.Public)
	return nil
}
