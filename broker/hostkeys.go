package broker

import (
	"context"
	"errors"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
)

// HostKeyRegister is where a pool keeps the accepted key of a host.
type HostKeyRegister struct{ natsconn.Register }

// HostKeyRegister returns that of a host. The queue must be shared.
func (q *Queue) HostKeyRegister(host string) HostKeyRegister {
	return HostKeyRegister{natsconn.Register{Conn: q.conn, Subject: wire.HostKeySubject(q.Status().Pool, host)}}
}

var errHostKeysLost = errors.New("the brokers have lost their data since this worker started, and with it the keys that were accepted; " +
	"run tfsystem queue restore, or restart the workers to trust every host anew")

// Write refuses while the pool's keys are lost, since every host then looks new, and so does whoever has taken its place.
func (r HostKeyRegister) Write(ctx context.Context, key []byte, revision uint64) error {
	lost, err := r.Conn.HasLost(ctx, r.Conn.Pools)
	if err != nil {
		return err
	}
	if lost {
		restored, err := r.Conn.Last(ctx, r.Conn.Pools, wire.RestoredSubject)
		if err != nil {
			return err
		}
		if restored == nil {
			return errHostKeysLost
		}
	}
	return r.Register.Write(ctx, key, revision)
}
