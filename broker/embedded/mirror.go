package embedded

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"time"

	"github.com/nats-io/nats.go"

	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/internal/datadir"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/natsserver"
	"terraform.local/tfsystem/broker/internal/store"
	"terraform.local/tfsystem/broker/keys"
)

// Mirror serves a read-only copy of the embedded history under dataDir to NATS clients, until ctx
// ends, and keeps it current: as one server, however many providers come and go. The address must
// be on loopback. ready is called once the copy is whole, with what a client needs to connect.
func Mirror(ctx context.Context, dataDir, listen string, ready func(url string, auditor keys.Folder)) error {
	host, port, err := natsserver.SplitAddress(listen)
	if err != nil {
		return err
	}
	if host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("%s is not on loopback; to share a history, import it into a broker", listen)
	}
	log, err := history.Open(dataDir)
	if err != nil {
		return err
	}
	defer log.Close()
	logins, err := datadir.Dir(dataDir).Logins(keys.Auditor)
	if err != nil {
		return err
	}
	dir, remove, err := store.NewCopy(datadir.Dir(dataDir).History())
	if err != nil {
		return err
	}
	defer remove()
	node, err := natsserver.StartEmbedded(dir, &natsserver.Listener{Host: host, Port: port, Logins: logins})
	if err != nil {
		return err
	}
	defer node.Stop()
	m := mirror{Pipeline: natsconn.Pipeline{Conn: node.Conn}, queued: map[string]uint64{}, ended: map[string]time.Time{}}
	return node.Conn.While(ctx, func(ctx context.Context) error {
		if err := store.CreateStreams(ctx, node.Conn); err != nil {
			return err
		}
		return log.Follow(ctx, history.Filter{}, func(entry history.Entry) error {
			if !entry.CaughtUp {
				return m.copy(ctx, entry)
			}
			err := m.Flush(ctx)
			if err == nil {
				ready(node.URL(), datadir.Dir(dataDir).Keys().Folder(keys.Auditor))
			}
			return err
		})
	})
}

type mirror struct {
	natsconn.Pipeline
	// queued has the sequence of each job's copy. ended remembers recent outcomes, since a job may come after its own.
	queued map[string]uint64
	ended  map[string]time.Time
	swept  time.Time
}

func (m *mirror) copy(ctx context.Context, entry history.Entry) error {
	if job := entry.Job; job != nil {
		if _, ended := m.ended[job.ID]; ended {
			return nil
		}
		stored, err := m.Conn.JS.Publish(ctx, entry.Subject, entry.Data)
		if err == nil {
			m.queued[job.ID] = stored.Sequence
		}
		return err
	}
	err := m.Add(ctx, &nats.Msg{Subject: entry.Subject, Data: entry.Data})
	if id := entry.Event.Job; entry.Event.Outcome != nil {
		m.noteEnded(id, entry.Event.Time)
		if sequence, copied := m.queued[id]; copied {
			delete(m.queued, id)
			err = errors.Join(err, m.Conn.Jobs.DeleteMsg(ctx, sequence))
		}
	}
	return err
}

func (m *mirror) noteEnded(job string, at time.Time) {
	if time.Since(at) < natsconn.RequestTimeout {
		m.ended[job] = at
	}
	if time.Since(m.swept) > natsconn.RequestTimeout {
		m.swept = time.Now()
		maps.DeleteFunc(m.ended, func(_ string, at time.Time) bool { return time.Since(at) > natsconn.RequestTimeout })
	}
}
