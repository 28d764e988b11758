package natsconn

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
)

// ErrNoRoster says that the streams are as release 0.1.0 made them.
var ErrNoRoster = errors.New("it has no place for the list of logins; upgrade its brokers, or on a NATS cluster of your own run tfsystem setup")

// ReadRoster returns the queue's roster and its revision. Pools must be open.
// One that is damaged reads as empty, and the brokers put theirs in its place.
func (c *Conn) ReadRoster(ctx context.Context) (roster keys.Roster, revision uint64, err error) {
	stored, revision, err := Register{Conn: c, Subject: wire.RosterSubject}.Read(ctx)
	roster, _ = keys.ParseRoster(stored)
	return roster, revision, err
}

// MergeRoster adds own to the queue's roster, which takes the broker's role. Pools must be open.
// If it could read but not write, it returns the merged roster beside the error.
func (c *Conn) MergeRoster(ctx context.Context, own keys.Roster) (keys.Roster, error) {
	for {
		stored, revision, err := c.ReadRoster(ctx)
		if err != nil {
			return nil, err
		}
		before := stored.Encode()
		if !stored.IsRelatedTo(own) {
			stored = stored.Select(keys.Login.IsRevoked) // A new set of keys has taken over the streams.
		}
		merged := stored.Merge(own)
		after := merged.Encode()
		if bytes.Equal(before, after) {
			return merged, nil
		}
		if err := c.writeRoster(ctx, after, revision); !errors.Is(err, ErrConflict) {
			return merged, err
		}
	}
}

func (c *Conn) writeRoster(ctx context.Context, roster []byte, revision uint64) error {
	pools, err := c.Stream(ctx, wire.PoolsStream)
	if err != nil {
		return err
	}
	if !slices.Contains(pools.CachedInfo().Config.Subjects, wire.RosterSubject) {
		return ErrNoRoster
	}
	return Register{Conn: c, Subject: wire.RosterSubject}.Write(ctx, roster, revision)
}
