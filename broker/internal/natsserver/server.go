// Package natsserver runs a NATS server inside this process, and sets what each role may do on it.
package natsserver

import (
	"cmp"
	"fmt"
	"log/slog"
	"net"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/schemas/wait"
)

const (
	startPoll = 50 * time.Millisecond
	// healthInterval is how often a server is asked whether it can still store messages.
	healthInterval = 250 * time.Millisecond
	// maxBurst bounds the bytes of jobs that wait to be stored. They come from as many callers as Terraform runs side by side.
	maxBurst = 1 << 30
)

// Server is a running server, and this process's connection to it. That fails when the server cannot go on.
type Server struct {
	NATS *natsd.Server
	Conn *natsconn.Conn

	options *natsd.Options
	log     serverLog
	// self is this process's login. It is in no file, so no rotation can lock the process out.
	self string
	// system is the login of ConnectSystem.
	system atomic.Pointer[string]
	// access is nil on an embedded server, whose logins never change.
	access   *Access
	watching sync.WaitGroup
}

// A Listener lets other processes into an embedded server. Port 0 picks a free one.
type Listener struct {
	Host   string
	Port   int
	Logins Logins
}

// Options returns those of every server that keeps streams in storeDir.
func Options(storeDir string) *natsd.Options {
	return &natsd.Options{
		NoSigs: true, JetStream: true, StoreDir: storeDir, DisableJetStreamBanner: true,
		// Only the disk itself limits the store. The default, a share of its free space, can lock a history out.
		JetStreamMaxStore: 1 << 60, JetStreamMaxMemory: 1 << 30,
		StreamMaxBufferedSize: maxBurst,
	}
}

// StartEmbedded starts the server of one process. It listens on no socket if listener is nil. The caller must Stop it.
func StartEmbedded(storeDir string, listener *Listener) (*Server, error) {
	s := &Server{options: Options(storeDir), log: serverLog{name: "the embedded queue", dir: "data_dir", to: slog.New(slog.DiscardHandler)}}
	s.options.ServerName, s.options.DontListen = "embedded", listener == nil
	// A process that was suspended is not a dead peer.
	s.options.PingInterval, s.options.WriteDeadline = natsconn.Forever, natsconn.Forever
	var logins Logins
	if listener != nil {
		s.options.Host, s.options.Port, logins = listener.Host, cmp.Or(listener.Port, natsd.RANDOM_PORT), listener.Logins
		s.options.AuthTimeout = natsconn.RequestTimeout.Seconds()
	}
	return s, s.start(logins, natsconn.NewEmbedded, nats.NoReconnect(),
		nats.Timeout(natsconn.RequestTimeout), nats.PingInterval(natsconn.Forever), nats.FlusherTimeout(natsconn.Forever),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { s.log.Fatalf("%v", err) }),
		nats.ClosedHandler(func(conn *nats.Conn) { s.log.Fatalf("its connection closed: %v", conn.LastError()) }),
	)
}

// StartShared starts a node of a shared queue. The caller must Close it.
func StartShared(options *natsd.Options, access Access, log *slog.Logger) (*Server, error) {
	s := &Server{options: options, access: &access, log: serverLog{name: "the broker", dir: options.StoreDir, to: log}}
	wrap := func(conn *nats.Conn) *natsconn.Conn { return natsconn.NewShared(conn, 0) }
	options.CustomClientAuthentication, options.AlwaysEnableNonce = authenticator{s}, true
	return s, s.start(Logins{}, wrap, nats.MaxReconnects(-1))
}

func (s *Server) start(logins Logins, wrap func(*nats.Conn) *natsconn.Conn, client ...nats.Option) error {
	options := s.options.Clone()
	if logins != nil {
		user, err := nkeys.CreateUser()
		if err != nil {
			return err
		}
		if s.self, err = user.PublicKey(); err != nil {
			return err
		}
		if err := setAccounts(options, logins, s.proxy()); err != nil {
			return err
		}
		client = append(client, nats.Nkey(s.self, user.Sign))
	}
	var err error
	if s.NATS, err = natsd.NewServer(options); err != nil {
		return err
	}
	s.NATS.SetLogger(&s.log, false, false)
	s.NATS.Start()
	if err := s.connect(wrap, client); err != nil {
		s.Close()
		return err
	}
	s.log.conn.Store(s.Conn)
	s.watching.Go(s.watchHealth)
	return nil
}

func (s *Server) connect(wrap func(*nats.Conn) *natsconn.Conn, client []nats.Option) error {
	for waited := time.Duration(0); s.log.fatal.Load() == nil && !s.NATS.ReadyForConnections(startPoll); waited += startPoll {
		if waited > natsconn.RequestTimeout {
			return fmt.Errorf("%s did not start listening", s.log.name)
		}
	}
	if fatal := s.log.fatal.Load(); fatal != nil {
		return *fatal
	}
	conn, err := nats.Connect("", append(client, nats.InProcessServer(s.NATS))...)
	if err != nil {
		return err
	}
	s.Conn = wrap(conn)
	if s.self == "" {
		return nil
	}
	return s.proxy().serve(conn)
}

func (s *Server) proxy() proxy { return proxy{self: s.self, access: s.access} }

// watchHealth fails the connection once the server cannot store messages, since it then leaves requests unanswered.
func (s *Server) watchHealth() {
	// A stream that is just being deleted looks faulty for a moment.
	for earlier := ""; wait.Sleep(s.Conn.Alive, healthInterval); {
		fault := s.storageFault()
		if fault != "" && earlier != "" {
			s.log.Fatalf("%s; check the space and permissions of %s", fault, s.log.dir)
		}
		earlier = fault
	}
}

func (s *Server) storageFault() string {
	if !s.NATS.JetStreamEnabled() {
		return "JetStream has shut down, since it cannot write"
	}
	// On a node of a cluster, a stream is also unhealthy while it catches up or has no leader.
	if s.NATS.JetStreamIsClustered() {
		if failed := s.log.failedWrite.Load(); failed != nil {
			return *failed
		}
		return ""
	}
	info, err := s.NATS.JszAccount(&natsd.JSzOptions{Account: natsd.DEFAULT_GLOBAL_ACCOUNT, Streams: true})
	if err != nil {
		return ""
	}
	for _, stream := range info.Streams {
		health := s.NATS.Healthz(&natsd.HealthzOptions{Account: natsd.DEFAULT_GLOBAL_ACCOUNT, Stream: stream.Name, Details: true})
		for _, fault := range health.Errors {
			if fault.Type == natsd.HealthzErrorStream {
				return fault.Error
			}
		}
	}
	return ""
}

// URL is where an embedded server listens.
func (s *Server) URL() string { return "nats://" + s.NATS.Addr().String() }

// Close stops the server, handing what it leads to the other nodes.
func (s *Server) Close() {
	if s.Conn != nil {
		s.Conn.Close()
	}
	s.watching.Wait()
	s.NATS.Shutdown()
	s.NATS.WaitForShutdown()
}

// Stop is Close for an embedded server, without the 50 ms that NATS would wait for pull consumers.
func (s *Server) Stop() {
	s.Conn.Close()
	s.watching.Wait()
	_ = s.NATS.ShutdownJetStream()
	s.Close()
}

// SplitAddress reads HOST:PORT.
func SplitAddress(address string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(address)
	number, badPort := strconv.ParseUint(digits, 10, 16)
	if err != nil || badPort != nil {
		return "", 0, fmt.Errorf("%q is not HOST:PORT", address)
	}
	return host, int(number), nil
}

// serverLog passes on what the server logs, and makes a fatal entry an error for those who wait.
type serverLog struct {
	// name and dir are what errors call the server and its folder.
	name, dir string
	to        *slog.Logger
	fatal     atomic.Pointer[error]
	conn      atomic.Pointer[natsconn.Conn]
	// failedWrite is the first entry that matched criticalWrite.
	failedWrite atomic.Pointer[string]
}

func (l *serverLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf("%s failed: %s", l.name, fmt.Sprintf(format, args...))
	l.fatal.CompareAndSwap(nil, &err)
	if conn := l.conn.Load(); conn != nil {
		conn.Fail(err)
	}
}

// criticalWrite matches the formats of the errors after which NATS does without a store until it is restarted, even
// once there is room again. It is anchored, since an entry about a client starts with its address and has its words.
var criticalWrite = regexp.MustCompile(`^(Filestore|RAFT|JetStream) .*[Cc]ritical write error`)

func (l *serverLog) Errorf(format string, args ...any) {
	entry := fmt.Sprintf(format, args...)
	if criticalWrite.MatchString(format) {
		l.failedWrite.CompareAndSwap(nil, &entry)
	}
	l.to.Error(entry)
}

func (l *serverLog) Warnf(format string, args ...any)   { l.to.Warn(fmt.Sprintf(format, args...)) }
func (l *serverLog) Noticef(format string, args ...any) { l.to.Debug(fmt.Sprintf(format, args...)) }
func (*serverLog) Debugf(string, ...any)                {}
func (*serverLog) Tracef(string, ...any)                {}
