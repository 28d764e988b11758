package broker

import (
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// node is a NATS server inside this process, and the link to it.
type node struct {
	server *server.Server
	link   *link
}

// streamDir is where a server on storeDir keeps a stream.
func streamDir(storeDir, stream string) string {
	return filepath.Join(storeDir, server.JetStreamStoreDir, server.DEFAULT_GLOBAL_ACCOUNT, "streams", stream)
}

// storeOptions are those of every server that keeps streams in storeDir.
func storeOptions(storeDir string) *server.Options {
	return &server.Options{
		NoSigs: true, JetStream: true, StoreDir: storeDir, DisableJetStreamBanner: true,
		// Only the disk itself limits the store. The default, a share of its free space, can lock a history out.
		JetStreamMaxStore: 1 << 60, JetStreamMaxMemory: 1 << 30,
		// Jobs come in bursts, from as many callers as Terraform runs side by side.
		StreamMaxBufferedSize: 1 << 30,
	}
}

// startNode listens on no socket unless it is given a door.
func startNode(storeDir string, entrance *door) (_ *node, err error) {
	options := storeOptions(storeDir)
	options.ServerName, options.DontListen = "embedded", true
	// A process that was suspended is not a dead peer.
	options.PingInterval, options.WriteDeadline = forever, forever
	var login nats.Option
	var consumers gate
	if entrance != nil {
		if login, consumers, err = entrance.install(options); err != nil {
			return nil, err
		}
	}
	s, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	log := &serverLog{name: "the embedded queue", dir: "data_dir", to: slog.New(slog.DiscardHandler)}
	s.SetLogger(log, false, false)
	s.Start()
	n := &node{server: s}
	if fatal := log.fatal.Load(); fatal != nil {
		n.stop()
		return nil, *fatal
	}
	conn, err := nats.Connect("", nats.InProcessServer(s), nats.NoReconnect(), login,
		nats.Timeout(patience), nats.PingInterval(forever), nats.FlusherTimeout(forever),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Fatalf("%v", err) }),
		nats.ClosedHandler(func(conn *nats.Conn) { log.Fatalf("its connection closed: %v", conn.LastError()) }),
	)
	if err == nil {
		n.link, err = newLink(conn, false)
	}
	if err == nil && entrance != nil {
		err = consumers.serve(conn)
	}
	if err != nil {
		n.stop()
		return nil, err
	}
	log.link.Store(n.link)
	return n, nil
}

func (n *node) url() string { return "nats://" + n.server.Addr().String() }

func (n *node) stop() {
	if n.link != nil {
		n.link.close()
	}
	// Shutdown alone would sleep 50 ms for the sake of pull consumers, which are gone.
	_ = n.server.ShutdownJetStream()
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

// serverLog turns what the server cannot survive into an error for those who wait.
type serverLog struct {
	// name and dir are what errors call the server and its folder.
	name, dir string
	to        *slog.Logger
	fatal     atomic.Pointer[error]
	link      atomic.Pointer[link]
}

func (l *serverLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf("%s failed: %s", l.name, fmt.Sprintf(format, args...))
	l.fatal.CompareAndSwap(nil, &err)
	if link := l.link.Load(); link != nil {
		link.fail(err)
	}
}

func (l *serverLog) Errorf(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	l.to.Error(text)
	// After either of these, requests go unanswered.
	if strings.Contains(text, "will be DISABLED") || strings.Contains(text, "ritical write error") {
		l.Fatalf("%s; check the space and permissions of %s", text, l.dir)
	}
}

func (l *serverLog) Warnf(format string, args ...any)   { l.to.Warn(fmt.Sprintf(format, args...)) }
func (l *serverLog) Noticef(format string, args ...any) { l.to.Debug(fmt.Sprintf(format, args...)) }
func (*serverLog) Debugf(string, ...any)                {}
func (*serverLog) Tracef(string, ...any)                {}
