package natsconn

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas/wait"
)

const (
	dialTimeout = 3 * time.Second
	// openTimeout covers leaving a node that is cut off from the rest, which takes longer than failoverAfter, and then an election.
	openTimeout = 4 * failoverAfter
)

// Dialer says how to reach a shared queue.
type Dialer struct {
	// URL names one server, or several with commas between.
	URL string
	// Keys is a role's folder. CredentialsFile, a NATS .creds file, takes the place of its login.
	Keys            keys.Folder
	CredentialsFile string
	// CAFile takes the place of the folder's authority, for servers with certificates for their own names.
	CAFile string
	// Log, if set, is told of lost connections and of what a worker takes and gives.
	Log *slog.Logger
}

// keysFor says which keys a connection needs.
var keysFor = map[keys.Role]string{
	keys.Provider: "the provider's keys", keys.Worker: "the worker's keys", keys.Broker: "the broker's keys, or a login that may create streams",
	keys.Auditor: "the auditor's keys to read, the provider's to cancel, and the broker's to prune, erase or import",
}

var userInfo = regexp.MustCompile(`[^/,\s]*@`)

// String is the URL without any password.
func (r Dialer) String() string { return userInfo.ReplaceAllString(r.URL, "") }

// Servers returns a Dialer for each server that the URL names.
func (r Dialer) Servers() (servers []Dialer) {
	for url := range strings.SplitSeq(r.URL, ",") {
		one := r
		if one.URL = strings.TrimSpace(url); one.URL != "" {
			servers = append(servers, one)
		}
	}
	return servers
}

// Open connects in a role, and gives start a limited time for its first requests. If they fail, it disconnects.
func (r Dialer) Open(ctx context.Context, role keys.Role, start func(context.Context, *Conn) error) error {
	c, err := r.Dial(role)
	if err == nil {
		starting, cancel := context.WithTimeout(ctx, openTimeout)
		defer cancel()
		if err = start(starting, c); errors.Is(c.NATS.LastError(), nats.ErrPermissionViolation) {
			<-c.Alive.Done()
			err = context.Cause(c.Alive)
		}
		if err == nil {
			return nil
		}
		if _, refused := errors.AsType[*jetstream.APIError](err); !refused && ctx.Err() == nil && starting.Err() != nil {
			err = unavailable{errors.New("it accepts connections, but JetStream does not answer; check that it is enabled and that most nodes are up")}
		}
		c.Close()
	}
	return fmt.Errorf("the queue at %s: %w", r, err)
}

// unavailable is an error that may pass with no change on this side.
type unavailable struct{ error }

func (a unavailable) Unwrap() error { return a.error }

// IsUnavailable reports whether an error says only that the brokers are away.
func IsUnavailable(err error) bool {
	_, away := errors.AsType[unavailable](err)
	return away
}

// Await is Open that tries again while the brokers are away, and tells waiting why, unless that is nil.
func (r Dialer) Await(ctx context.Context, role keys.Role, waiting func(cause error), start func(context.Context, *Conn) error) error {
	for {
		err := r.Open(ctx, role, start)
		if !IsUnavailable(err) {
			return err
		}
		if waiting != nil && ctx.Err() == nil {
			waiting(err)
		}
		if !wait.Sleep(ctx, wire.HeartbeatInterval) {
			return ctx.Err()
		}
	}
}

func (r Dialer) Dial(role keys.Role) (*Conn, error) {
	options, err := r.trust()
	if err != nil {
		return nil, err
	}
	login := &folderLogin{dialer: r}
	credentials, err := r.credentials(login)
	if err != nil {
		return nil, err
	}
	options = append(options, credentials...)
	if role == keys.Worker {
		options = append(options, nats.CustomInboxPrefix(wire.WorkerInbox))
	}
	conn, err := r.connect(append(options,
		nats.Name("tfsystem "+string(role)), nats.Timeout(dialTimeout), nats.PingInterval(2*time.Second), nats.MaxPingsOutstanding(3),
		nats.MaxReconnects(-1), nats.ReconnectWait(RetryDelay), nats.ReconnectJitter(RetryDelay, RetryDelay),
		// What could not be sent must not arrive late, when it may no longer be true.
		nats.ReconnectBufSize(-1), nats.FlusherTimeout(10*time.Second),
	))
	if err != nil {
		return nil, err
	}
	c := NewShared(conn, maxOutage[role])
	c.Log, c.login = cmp.Or(r.Log, c.Log), login
	login.conn.Store(conn)
	conn.SetErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if errors.Is(err, nats.ErrPermissionViolation) {
			c.Fail(fmt.Errorf("the key's role does not allow this; use %s (%w)", keysFor[role], err))
		}
	})
	conn.SetDisconnectErrHandler(func(conn *nats.Conn, err error) {
		if !conn.IsClosed() {
			c.Log.Warn("disconnected from the broker", "cause", err)
		}
	})
	conn.SetReconnectHandler(func(conn *nats.Conn) { c.Log.Info("reconnected to the broker", "server", conn.ConnectedUrlRedacted()) })
	conn.SetClosedHandler(func(conn *nats.Conn) { c.Fail(explainRefusal(cmp.Or(conn.LastError(), ErrClosed))) })
	return c, nil
}

// connect reaches any one of the servers. The library reports only what it met at the last, where a node that is down
// would hide the refusals of the others. So after such an error each is asked by itself.
func (r Dialer) connect(options []nats.Option) (*nats.Conn, error) {
	conn, err := nats.Connect(r.URL, options...)
	if err == nil {
		return conn, nil
	}
	err = explainRefusal(err)
	servers := r.Servers()
	if len(servers) < 2 || !IsUnavailable(err) {
		return nil, err
	}
	answers := make(chan error, len(servers))
	for _, server := range servers {
		go func() { answers <- server.probe(options) }()
	}
	for range servers {
		if answer := <-answers; answer != nil && !IsUnavailable(answer) {
			return nil, answer
		}
	}
	return nil, err
}

// probe connects, and leaves again.
func (r Dialer) probe(options []nats.Option) error {
	conn, err := r.connect(options)
	if err != nil {
		return err
	}
	conn.Close()
	return nil
}

// trust says how to tell a broker from an impostor.
func (r Dialer) trust() (options []nats.Option, err error) {
	secure := &tls.Config{MinVersion: tls.VersionTLS12}
	if r.CAFile != "" {
		secure.RootCAs, err = keys.ReadCA(r.CAFile)
	} else if r.Keys != "" {
		secure.RootCAs, err = r.Keys.CA()
		secure.ServerName = keys.BrokerName
	}
	if err != nil {
		return nil, err
	}
	if secure.RootCAs != nil {
		options = append(options, nats.Secure(secure))
	}
	return options, nil
}

// credentials also gives login the folder's key. Beside a credentials file that only signs jobs, and may be missing.
func (r Dialer) credentials(login *folderLogin) ([]nats.Option, error) {
	err := errors.New("it needs a folder of keys or a credentials file")
	if r.Keys != "" {
		var first *Login
		first, err = readLogin(r.Keys)
		login.current.Store(first)
	}
	switch {
	case r.CredentialsFile != "":
		if _, err := os.Lstat(r.CredentialsFile); err != nil {
			return nil, fmt.Errorf("the credentials file %s does not exist", r.CredentialsFile)
		}
		return []nats.Option{nats.UserCredentials(r.CredentialsFile)}, nil
	case err != nil:
		return nil, err
	}
	return login.options(), nil
}

// DialEmbedded connects to the embedded server of another process.
func DialEmbedded(url string, folder keys.Folder) (*Conn, error) {
	login, err := readLogin(folder)
	if err != nil {
		return nil, err
	}
	nc, err := nats.Connect(url, nats.Nkey(login.Public, login.Sign), nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	c := NewEmbedded(nc)
	nc.SetClosedHandler(func(*nats.Conn) { c.Fail(ErrClosed) })
	return c, nil
}

func explainRefusal(err error) error {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	malformed, isMalformed := errors.AsType[*url.Error](err)
	switch {
	case isMalformed:
		return fmt.Errorf("the URL must be like tls://HOST:PORT (%w)", malformed.Err) // The rest would show its password.
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthRevoked), errors.Is(err, nats.ErrAuthExpired):
		return fmt.Errorf("the broker refused the key: it has been revoked or retired, or the broker was never told of it; "+
			"ask for a new folder from tfsystem keys add, or for the role's current one (%w)", err)
	case unverified:
		return fmt.Errorf("the broker's certificate is not trusted; use keys that it made, or name the file of its certificate authority with ca_file or --ca-file (%w)", err)
	case errors.Is(err, nats.ErrSecureConnWanted):
		return fmt.Errorf("the broker offers no TLS, and the URL or the keys' ca.pem asks for it (%w)", err)
	case errors.Is(err, nats.ErrNkeysNotSupported):
		return fmt.Errorf("the broker does not ask for keys, so it may admit anyone; give it the accounts that tfsystem keys users prints (%w)", err)
	}
	return unavailable{fmt.Errorf("no broker answers; check the URL and that one is running (%w)", err)}
}

// maxOutage is how long a role waits for a broker that has gone away. The others wait for ever.
var maxOutage = map[keys.Role]time.Duration{keys.Provider: 2 * time.Minute, keys.Auditor: 2 * time.Minute}
