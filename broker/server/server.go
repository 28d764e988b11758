// Package server runs one node of a shared queue, and creates the streams of one.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/durable"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/natsserver"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
)

// DefaultAccount is the NATS account that holds the streams on a cluster of one's own.
const DefaultAccount = natsserver.DefaultAccount

// AccountsConfig returns what the accounts block of a nats-server needs for the logins that a broker's folder admits.
// home names the account that holds the streams.
func AccountsConfig(folder keys.Folder, home string) (string, error) {
	logins, err := natsserver.ReadLogins(folder)
	if err != nil {
		return "", err
	}
	return logins.Config(home), nil
}

// Server is one node of a shared queue.
type Server struct {
	config Config
	node   *natsserver.Server
	lock   *flock.Flock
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
	logins, err := natsserver.ReadLogins(s.config.Keys.Folder(keys.Broker))
	if err != nil {
		return err
	}
	s.node, err = natsserver.StartShared(options, logins, s.config.Log)
	return err
}

// Prepare creates the streams that are missing. In a cluster it waits for the other nodes.
func (s *Server) Prepare(ctx context.Context) error {
	layout := Layout{Replicas: 1, MaxJobs: cmp.Or(s.config.MaxJobs, DefaultMaxJobs)}
	if s.config.clustered() {
		layout.Replicas = 3
	}
	for {
		err := createStreams(ctx, s.node.Conn, layout)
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
	_, err := s.node.Conn.JS.Stream(ctx, wire.JobsStream)
	return err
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
		if pool, err := url.PathUnescape(strings.ReplaceAll(poolToken, "_", ".")); err == nil && schemas.CheckPool(pool) == nil {
			depths[pool] += count
		}
	}
	return depths, nil
}

// Reload reads the lists of users again, and disconnects whoever has left them.
func (s *Server) Reload() error {
	logins, err := natsserver.ReadLogins(s.config.Keys.Folder(keys.Broker))
	if err != nil {
		return err
	}
	return s.node.SetLogins(logins)
}

// Close stops the node, handing what it leads to the others.
func (s *Server) Close() {
	s.node.Close()
	_ = s.lock.Close()
}
