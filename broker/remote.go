package broker

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/keys"
)

const (
	dialTimeout = 3 * time.Second
	// openPatience covers leaving a node that is cut off from the rest, which takes longer than strandedAfter, and then an election.
	openPatience = 4 * strandedAfter
)

// The environment variables that stand in for a Remote's URL and Keys.
const (
	URLVariable  = "TFSYSTEM_NATS_URL"
	KeysVariable = "TFSYSTEM_KEYS"
)

// Remote says how to reach a shared queue.
type Remote struct {
	// URL names one server, or several with commas between.
	URL string
	// Keys is a role's folder. CredentialsFile, a NATS .creds file, takes the place of its login.
	Keys            keys.Folder
	CredentialsFile string
	// CAFile takes the place of the folder's authority, for servers with certificates for their own names.
	CAFile string
	// Log, if set, hears of lost connections and of what a worker takes and gives.
	Log *slog.Logger
}

// keysFor says which keys a connection needs.
var keysFor = map[keys.Role]string{
	keys.Provider: "the provider's keys", keys.Worker: "the worker's keys", keys.Broker: "a login that may create streams",
	keys.Auditor: "the auditor's keys to read, the provider's to cancel, and the broker's to prune or import",
}

var userInfo = regexp.MustCompile(`[^/,\s]*@`)

// String is the URL without any password.
func (r Remote) String() string { return userInfo.ReplaceAllString(r.URL, "") }

// SetUp creates the streams that the queue lacks, with a login that may do so.
// With no Replicas, a cluster gets three.
func (r Remote) SetUp(ctx context.Context, layout Layout) error {
	return r.open(ctx, keys.Broker, func(ctx context.Context, l *link) error {
		defer l.close()
		if clustered := l.conn.ConnectedClusterName() != ""; layout.Replicas == 0 && clustered {
			layout.Replicas = 3
		} else if layout.Replicas > 1 && !clustered {
			return fmt.Errorf("it is a single server, and cannot keep %d replicas", layout.Replicas)
		}
		layout.MaxJobs = cmp.Or(layout.MaxJobs, DefaultMaxJobs)
		return l.lay(ctx, layout)
	})
}

// open connects in a role, and gives start a limited time for its first requests. If they fail, it disconnects.
func (r Remote) open(ctx context.Context, role keys.Role, start func(context.Context, *link) error) error {
	l, err := r.dial(role)
	if err == nil {
		starting, cancel := context.WithTimeout(ctx, openPatience)
		defer cancel()
		if err = start(starting, l); errors.Is(l.conn.LastError(), nats.ErrPermissionViolation) {
			<-l.alive.Done()
			err = context.Cause(l.alive)
		}
		if err == nil {
			return nil
		}
		if _, refused := errors.AsType[*jetstream.APIError](err); !refused && ctx.Err() == nil && starting.Err() != nil {
			err = absence{errors.New("it accepts connections, but JetStream does not answer; check that it is enabled and that most nodes are up")}
		}
		l.close()
	}
	return fmt.Errorf("the queue at %s: %w", r, err)
}

// An absence is an error that may pass with no change on this side.
type absence struct{ error }

func (a absence) Unwrap() error { return a.error }

// await is open that tries again while the brokers are away, and tells waiting why, unless that is nil.
func (r Remote) await(ctx context.Context, role keys.Role, waiting func(cause error), start func(context.Context, *link) error) error {
	for {
		err := r.open(ctx, role, start)
		if _, away := errors.AsType[absence](err); !away {
			return err
		}
		if waiting != nil && ctx.Err() == nil {
			waiting(err)
		}
		if !sleep(ctx, round) {
			return ctx.Err()
		}
	}
}

func (r Remote) dial(role keys.Role) (*link, error) {
	options, err := r.security()
	if err != nil {
		return nil, err
	}
	if role == keys.Worker {
		options = append(options, nats.CustomInboxPrefix(workerInbox))
	}
	conn, err := nats.Connect(r.URL, append(options,
		nats.Name("tfsystem "+string(role)), nats.Timeout(dialTimeout), nats.PingInterval(2*time.Second), nats.MaxPingsOutstanding(3),
		nats.MaxReconnects(-1), nats.ReconnectWait(retryPause), nats.ReconnectJitter(retryPause, retryPause),
		// What could not be sent must not arrive late, when it may no longer be true.
		nats.ReconnectBufSize(-1), nats.FlusherTimeout(10*time.Second),
	)...)
	if err != nil {
		return nil, explainRefusal(err)
	}
	l, err := newLink(conn, true)
	if err != nil {
		return nil, err
	}
	l.log = cmp.Or(r.Log, l.log)
	conn.SetErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		if errors.Is(err, nats.ErrPermissionViolation) {
			l.fail(fmt.Errorf("the key's role does not allow this; use %s (%w)", keysFor[role], err))
		}
	})
	conn.SetDisconnectErrHandler(func(conn *nats.Conn, err error) {
		if !conn.IsClosed() {
			l.log.Warn("lost the broker", "cause", err)
		}
	})
	conn.SetReconnectHandler(func(conn *nats.Conn) { l.log.Info("found the broker again", "server", conn.ConnectedUrlRedacted()) })
	conn.SetClosedHandler(func(conn *nats.Conn) { l.fail(explainRefusal(cmp.Or(conn.LastError(), errClosed))) })
	return l, nil
}

func (r Remote) security() (options []nats.Option, err error) {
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
	switch {
	case r.CredentialsFile != "":
		if !exists(r.CredentialsFile) {
			return nil, fmt.Errorf("the credentials file %s does not exist", r.CredentialsFile)
		}
		return append(options, nats.UserCredentials(r.CredentialsFile)), nil
	case r.Keys == "":
		return nil, errors.New("it needs a folder of keys or a credentials file")
	}
	login, err := logIn(r.Keys)
	return append(options, login), err
}

func logIn(folder keys.Folder) (nats.Option, error) {
	user, err := folder.User()
	if err != nil {
		return nil, err
	}
	public, err := user.PublicKey()
	return nats.Nkey(public, user.Sign), err
}

func explainRefusal(err error) error {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	malformed, isMalformed := errors.AsType[*url.Error](err)
	switch {
	case isMalformed:
		return fmt.Errorf("the URL must be like tls://HOST:PORT (%w)", malformed.Err) // The rest would show its password.
	case errors.Is(err, nats.ErrAuthorization), errors.Is(err, nats.ErrAuthRevoked), errors.Is(err, nats.ErrAuthExpired):
		return fmt.Errorf("the broker refused the key; use keys that it made and has not retired (%w)", err)
	case unverified:
		return fmt.Errorf("the broker's certificate is not trusted; use keys that it made, or name its authority's file (%w)", err)
	case errors.Is(err, nats.ErrSecureConnWanted):
		return fmt.Errorf("the broker offers no TLS, and the URL or the keys' ca.pem asks for it (%w)", err)
	case errors.Is(err, nats.ErrNkeysNotSupported):
		return fmt.Errorf("the broker does not ask for keys, so it may admit anyone; set up its users (%w)", err)
	}
	return absence{fmt.Errorf("no broker answers; check the URL and that one is running (%w)", err)}
}
