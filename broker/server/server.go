// Package server runs one node of a shared queue, and creates the streams of one.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/durable"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/natsserver"
	"terraform.local/tfsystem/broker/internal/scrub"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
)

// DefaultAccount is the NATS account that holds the streams on a cluster of one's own.
const DefaultAccount = natsserver.DefaultAccount

// Server is one node of a shared queue.
type Server struct {
	config Config
	node   *natsserver.Server
	lock   *flock.Flock

	logins    *logins
	following sync.WaitGroup
	scrubs    scrub.Service
	// announcement is nil if the node could make none.
	announcement io.Closer
}

// Start returns once the node listens. A single node that has no keys makes them.
func Start(config Config) (*Server, error) {
	config.Keys = cmp.Or(config.Keys, keys.Set(filepath.Join(config.Dir, "keys")))
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	if err := durable.MkdirAll(config.Dir); err != nil {
		return nil, err
	}
	// Two servers on one folder lose messages without an error.
	s := &Server{config: config, lock: flock.New(filepath.Join(config.Dir, "lock"))}
	if locked, err := s.lock.TryLock(); !locked {
		return nil, cmp.Or(err, fmt.Errorf("another broker is using %s", config.Dir))
	}
	if err := s.start(); err != nil {
		_ = s.lock.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) start() error {
	if s.config.clustered() {
		if err := checkRoom(s.config.Dir); err != nil {
			return err
		}
	}
	options, err := s.config.options()
	if err != nil {
		return err
	}
	folder := s.config.Keys.Folder(keys.Broker)
	witness, err := folder.Witness()
	if err != nil {
		return err
	}
	if s.logins, err = newLogins(folder, s.config.Log); err != nil {
		return err
	}
	if err := scrub.Recover(s.config.Dir); err != nil {
		return err
	}
	if s.node, err = natsserver.StartShared(options, natsserver.Access{RoleOf: s.logins.roleOf, Witness: witness}, s.config.Log); err != nil {
		return err
	}
	if s.config.clustered() {
		if err := startSteward(s.node); err != nil {
			s.node.Close()
			return err
		}
	}
	s.following.Go(func() { s.logins.follow(s.node) })
	s.announce()
	return s.scrubs.Start(s.node, s.config.Dir)
}

// announce lets the commands that change the node's own keys find it. They could not verify a certificate of another authority.
func (s *Server) announce() {
	if s.config.CertFile != "" {
		return
	}
	address := s.node.NATS.Addr().(*net.TCPAddr)
	host := address.IP.String()
	if address.IP.IsUnspecified() {
		host = "localhost"
	}
	dir, _ := filepath.Abs(s.config.Dir) // It only tells the nodes apart.
	note, err := s.config.Keys.Announce(schemas.Digest([]byte(dir))[:12], "tls://"+net.JoinHostPort(host, strconv.Itoa(address.Port)))
	if err != nil {
		s.config.Log.Debug("tfsystem keys will need --server", "cause", err) // As where the keys are read-only.
		return
	}
	s.announcement = note
}

// Prepare creates the streams that are missing. In a cluster it waits for the other nodes.
func (s *Server) Prepare(ctx context.Context) error {
	layout := Layout{Replicas: 1, MaxJobs: cmp.Or(s.config.MaxJobs, DefaultMaxJobs)}
	if s.config.clustered() {
		layout.Replicas = 3
	}
	if s.config.AwaitRestore {
		if err := s.awaitRestore(ctx, layout); err != nil {
			return err
		}
	}
	return s.create(ctx, layout.Streams())
}

func (s *Server) create(ctx context.Context, streams []jetstream.StreamConfig) error {
	for {
		err := createStreams(ctx, s.node.Conn, streams)
		if err == nil {
			_ = s.logins.syncSince(time.Now()) // The first jobs then have names. A failure is made up for, and shows in Ready.
		}
		// Until every node has joined there is no place for three replicas, and nodes race each other to create.
		if _, refused := errors.AsType[*jetstream.APIError](err); !refused || !s.config.clustered() {
			return err
		}
		s.config.Log.Info("waiting for the other nodes", "cause", err)
		if !wait.Sleep(ctx, natsconn.RetryDelay*5) {
			return ctx.Err()
		}
	}
}

// Context ends, with the cause, when the node cannot go on.
func (s *Server) Context() context.Context { return s.node.Conn.Alive }

// Addr is where clients connect.
func (s *Server) Addr() string { return s.node.NATS.Addr().String() }

// Keys is where the node's keys are.
func (s *Server) Keys() keys.Set { return s.config.Keys }

// Ready returns an error unless the node has caught up with a working cluster that has its streams.
func (s *Server) Ready(ctx context.Context) error {
	if health := s.node.NATS.Healthz(&natsd.HealthzOptions{}); health.Error != "" {
		return errors.New(health.Error)
	}
	if _, err := s.node.Conn.JS.Stream(ctx, wire.JobsStream); err != nil {
		return err
	}
	if err := s.logins.syncSince(time.Time{}); err != nil {
		return fmt.Errorf("reading the queue's logins: %w", err)
	}
	return nil
}

// Depths counts the unfinished jobs of each pool that has any.
func (s *Server) Depths(ctx context.Context) (map[string]uint64, error) {
	stream, err := s.node.Conn.JS.Stream(ctx, wire.JobsStream)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(wire.JobsPrefix+">"))
	if err != nil {
		return nil, err
	}
	depths := map[string]uint64{}
	for subject, count := range info.State.Subjects {
		poolToken, _, _ := strings.Cut(strings.TrimPrefix(subject, wire.JobsPrefix), ".")
		if pool := wire.Untoken(poolToken); schemas.CheckPool(pool) == nil {
			depths[pool] += count
		}
	}
	return depths, nil
}

// Reload reads the folder at once, and also disconnects whoever was taken off its lists by hand.
func (s *Server) Reload() error { return s.logins.reload() }

// Close stops the node, handing what it leads to the others.
func (s *Server) Close() {
	if s.announcement != nil {
		_ = s.announcement.Close()
	}
	s.node.Close()
	s.following.Wait()
	s.scrubs.Wait()
	_ = s.lock.Close()
}
