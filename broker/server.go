package broker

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
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"terraform.local/tfsystem/broker/internal/whole"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

// Server is one node of a shared queue.
type Server struct {
	config  ServerConfig
	options *server.Options
	server  *server.Server
	link    *link
	lock    *flock.Flock
	// self is the node's own login. It is in no file, so no rotation can lock the node out of itself.
	self string
}

// StartServer returns once the node listens. A single node that has no keys makes them.
func StartServer(config ServerConfig) (_ *Server, err error) {
	config.Keys = cmp.Or(config.Keys, keys.Set(filepath.Join(config.Dir, "keys")))
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	if err := whole.MkdirAll(config.Dir); err != nil {
		return nil, err
	}
	// Two servers on one folder lose messages without an error.
	s := &Server{config: config, lock: flock.New(filepath.Join(config.Dir, lockFile))}
	if locked, err := s.lock.TryLock(); !locked {
		return nil, cmp.Or(err, fmt.Errorf("another broker is using %s", config.Dir))
	}
	if err := s.start(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) start() (err error) {
	if s.options, err = s.config.options(); err != nil {
		return err
	}
	user, err := nkeys.CreateUser()
	if err != nil {
		return err
	}
	if s.self, err = user.PublicKey(); err != nil {
		return err
	}
	options, err := s.admitting()
	if err != nil {
		return err
	}
	if s.server, err = server.NewServer(options); err != nil {
		return err
	}
	log := &serverLog{to: s.config.Log, name: "the broker", dir: s.config.Dir}
	s.server.SetLogger(log, false, false)
	s.server.Start()
	for waited := 0; !s.server.ReadyForConnections(startPoll); waited++ {
		if fatal := log.fatal.Load(); fatal != nil {
			return *fatal
		}
		if waited > int(patience/startPoll) {
			return errors.New("the broker did not start listening")
		}
	}
	conn, err := nats.Connect("", nats.InProcessServer(s.server), nats.Nkey(s.self, user.Sign), nats.MaxReconnects(-1))
	if err != nil {
		return err
	}
	if s.link, err = newLink(conn, true); err != nil {
		return err
	}
	log.link.Store(s.link)
	return gateOf(s.self).serve(conn)
}

// admitting returns the node's options with the logins that its folder lists now.
func (s *Server) admitting() (*server.Options, error) {
	logins, err := admitted(s.config.Keys.Folder(keys.Broker))
	if err != nil {
		return nil, err
	}
	options := s.options.Clone()
	return options, admit(options, logins, s.self)
}

// Prepare creates the streams that are missing. In a cluster it waits for the other nodes.
func (s *Server) Prepare(ctx context.Context) error {
	layout := Layout{Replicas: 1, MaxJobs: cmp.Or(s.config.MaxJobs, DefaultMaxJobs)}
	if s.config.clustered() {
		layout.Replicas = 3
	}
	for {
		err := s.link.lay(ctx, layout)
		// Until every node has joined there is no place for three replicas, and nodes race each other to create.
		if _, refused := errors.AsType[*jetstream.APIError](err); !refused || !s.config.clustered() {
			return err
		}
		s.config.Log.Info("waiting for the other nodes", "cause", err)
		if !sleep(ctx, retryPause*5) {
			return ctx.Err()
		}
	}
}

// Context ends, with the cause, when the node cannot go on.
func (s *Server) Context() context.Context { return s.link.alive }

// Addr is where clients connect.
func (s *Server) Addr() string { return s.server.Addr().String() }

// Keys is where the node's keys are.
func (s *Server) Keys() keys.Set { return s.config.Keys }

// Ready returns an error unless the node has caught up with a working cluster that has its streams.
func (s *Server) Ready(ctx context.Context) error {
	if health := s.server.Healthz(&server.HealthzOptions{}); health.Error != "" {
		return errors.New(health.Error)
	}
	_, err := s.link.js.Stream(ctx, jobsStream)
	return err
}

// Depths counts the unfinished jobs of each pool that has any.
func (s *Server) Depths(ctx context.Context) (map[string]uint64, error) {
	stream, err := s.link.js.Stream(ctx, jobsStream)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(jobsPrefix+">"))
	if err != nil {
		return nil, err
	}
	depths := map[string]uint64{}
	for subject, count := range info.State.Subjects {
		poolToken, _, _ := strings.Cut(strings.TrimPrefix(subject, jobsPrefix), ".")
		if pool, err := url.PathUnescape(strings.ReplaceAll(poolToken, "_", ".")); err == nil && schemas.CheckPool(pool) == nil {
			depths[pool] += count
		}
	}
	return depths, nil
}

// Reload reads the lists of users again, and disconnects whoever has left them.
func (s *Server) Reload() error {
	options, err := s.admitting()
	if err != nil {
		return err
	}
	return s.server.ReloadOptions(options)
}

// Close stops the node, handing what it leads to the others.
func (s *Server) Close() {
	if s.link != nil {
		s.link.close()
	}
	if s.server != nil {
		s.server.Shutdown()
		s.server.WaitForShutdown()
	}
	_ = s.lock.Close()
}
