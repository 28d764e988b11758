package broker

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync/atomic"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// node is a NATS server that only this process can reach, and the link to it.
type node struct {
	server *server.Server
	link   *link
}

// streamDir is where a server on storeDir keeps a stream.
func streamDir(storeDir, stream string) string {
	return filepath.Join(storeDir, server.JetStreamStoreDir, server.DEFAULT_GLOBAL_ACCOUNT, "streams", stream)
}

func startNode(storeDir string) (*node, error) {
	s, err := server.NewServer(&server.Options{
		ServerName: "embedded", DontListen: true, NoSigs: true,
		JetStream: true, StoreDir: storeDir, DisableJetStreamBanner: true,
		// Only the disk itself limits the store. The default, a share of its free space, can lock a history out.
		JetStreamMaxStore: 1 << 60, JetStreamMaxMemory: 1 << 30,
		// Jobs come in bursts, from as many callers as Terraform runs side by side.
		StreamMaxBufferedSize: 1 << 30,
		// A process that was suspended is not a dead peer.
		PingInterval: forever, WriteDeadline: forever,
	})
	if err != nil {
		return nil, err
	}
	log := &serverLog{}
	s.SetLogger(log, false, false)
	s.Start()
	n := &node{server: s}
	if fatal := log.fatal.Load(); fatal != nil {
		n.stop()
		return nil, *fatal
	}
	conn, err := nats.Connect("", nats.InProcessServer(s), nats.NoReconnect(),
		nats.Timeout(patience), nats.PingInterval(forever), nats.FlusherTimeout(forever),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Fatalf("%v", err) }),
		nats.ClosedHandler(func(conn *nats.Conn) { log.Fatalf("its connection closed: %v", conn.LastError()) }),
	)
	if err == nil {
		n.link, err = newLink(conn)
	}
	if err != nil {
		n.stop()
		return nil, err
	}
	log.link.Store(n.link)
	return n, nil
}

func (n *node) stop() {
	if n.link != nil {
		n.link.close()
	}
	// Shutdown alone would sleep 50 ms for the sake of pull consumers, which are gone.
	_ = n.server.ShutdownJetStream()
	n.server.Shutdown()
	n.server.WaitForShutdown()
}

// serverLog turns what the server cannot survive into an error for those who wait, and drops the rest.
type serverLog struct {
	fatal atomic.Pointer[error]
	link  atomic.Pointer[link]
}

func (l *serverLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf("the embedded queue failed: %s", fmt.Sprintf(format, args...))
	l.fatal.CompareAndSwap(nil, &err)
	if link := l.link.Load(); link != nil {
		link.fail(err)
	}
}

func (l *serverLog) Errorf(format string, args ...any) {
	// After either of these, requests go unanswered.
	if text := fmt.Sprintf(format, args...); strings.Contains(text, "will be DISABLED") || strings.Contains(text, "ritical write error") {
		l.Fatalf("%s; check the space and permissions of data_dir", text)
	}
}

func (*serverLog) Warnf(string, ...any)   {}
func (*serverLog) Noticef(string, ...any) {}
func (*serverLog) Debugf(string, ...any)  {}
func (*serverLog) Tracef(string, ...any)  {}
