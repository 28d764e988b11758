package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"terraform.local/tfsystem/broker/keys"
)

// Mirror serves a read-only copy of the embedded history under dataDir to NATS clients, until ctx
// ends, and keeps it current: as one server, however many providers come and go. The address must
// be on loopback. ready is called once the copy is whole, with what a client needs to connect.
func Mirror(ctx context.Context, dataDir, listen string, ready func(url string, auditor keys.Folder)) error {
	host, port, err := splitAddress(listen)
	if err != nil {
		return err
	}
	if host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return fmt.Errorf("%s is not on loopback; to share a history, import it into a broker", listen)
	}
	log, err := OpenLog(dataDir)
	if err != nil {
		return err
	}
	defer log.Close()
	entrance, err := newDoor(dataDir, keys.Auditor)
	if err != nil {
		return err
	}
	entrance.host, entrance.port = host, port
	dir, err := os.MkdirTemp("", "tfsystem-serve-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	node, err := startNode(dir, entrance)
	if err != nil {
		return err
	}
	defer node.stop()
	m := mirror{pipeline: pipeline{link: node.link}, queued: map[string]uint64{}, ended: map[string]time.Time{}}
	return node.link.while(ctx, func(ctx context.Context) error {
		if err := node.link.createStreams(ctx); err != nil {
			return err
		}
		return log.Follow(ctx, Filter{}, func(entry Entry) error {
			if !entry.CaughtUp {
				return m.copy(ctx, entry)
			}
			err := m.flush(ctx)
			if err == nil {
				ready(node.url(), embeddedKeys(dataDir).Folder(keys.Auditor))
			}
			return err
		})
	})
}

type mirror struct {
	pipeline
	// queued has the sequence of each job's copy. ended remembers recent outcomes, since a job may be told after its own.
	queued map[string]uint64
	ended  map[string]time.Time
	swept  time.Time
}

func (m *mirror) copy(ctx context.Context, entry Entry) error {
	if job := entry.Job; job != nil {
		if _, ended := m.ended[job.ID]; ended {
			return nil
		}
		stored, err := m.link.js.Publish(ctx, entry.subject, entry.data)
		if err == nil {
			m.queued[job.ID] = stored.Sequence
		}
		return err
	}
	err := m.add(ctx, &nats.Msg{Subject: entry.subject, Data: entry.data})
	if id := entry.Event.Job; entry.Event.Outcome != nil {
		m.noteEnded(id, entry.Event.Time)
		if sequence, copied := m.queued[id]; copied {
			delete(m.queued, id)
			err = errors.Join(err, m.link.jobs.DeleteMsg(ctx, sequence))
		}
	}
	return err
}

func (m *mirror) noteEnded(job string, at time.Time) {
	if time.Since(at) < patience {
		m.ended[job] = at
	}
	if time.Since(m.swept) > patience {
		m.swept = time.Now()
		for job, at := range m.ended {
			if time.Since(at) > patience {
				delete(m.ended, job)
			}
		}
	}
}
