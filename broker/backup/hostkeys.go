package backup

import (
	"context"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
)

// hostKey is a message of the pools' stream.
type hostKey struct {
	Subject string `json:"subject"`
	Key     string `json:"key"`
}

func (k hostKey) names() (pool, host string, valid bool) { return wire.ParseHostKeySubject(k.Subject) }

// readHostKeys needs conn.Pools open.
func readHostKeys(ctx context.Context, conn *natsconn.Conn) ([]hostKey, error) {
	keys := []hostKey{}
	for message, err := range conn.Walk(ctx, conn.Pools, wire.HostKeysFilter, 1) {
		if err != nil {
			return nil, err
		}
		keys = append(keys, hostKey{message.Subject, string(message.Data)})
	}
	return keys, nil
}

// A Conflict is a host for which the queue had another key than the backup.
type Conflict struct{ Pool, Host string }

// restoreHostKeys lets the backup win. A pool never replaces a host's key, so another one was accepted only for want of this.
func (r *Report) restoreHostKeys(ctx context.Context, conn *natsconn.Conn, saved []hostKey) error {
	present, err := readHostKeys(ctx, conn)
	if err != nil {
		return err
	}
	accepted := map[string]string{}
	for _, key := range present {
		accepted[key.Subject] = key.Key
	}
	pipeline := natsconn.Pipeline{Conn: conn}
	for _, key := range saved {
		other, known := accepted[key.Subject]
		if known && other == key.Key {
			continue
		}
		if known {
			pool, host, _ := key.names()
			r.Conflicts = append(r.Conflicts, Conflict{pool, host})
		}
		if err := pipeline.Add(ctx, natsconn.NewMessage(key.Subject, []byte(key.Key))); err != nil {
			return err
		}
	}
	if err := pipeline.Flush(ctx); err != nil {
		return err
	}
	r.HostKeys = int(pipeline.Count)
	return conn.Publish(ctx, natsconn.NewMessage(wire.RestoredSubject, nil))
}
