package sshconn

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"regexp"
	"strings"
	"sync"
	"time"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
	"terraform.local/tfsystem/worker/internal/sshconn/hostkeys"
	"terraform.local/tfsystem/worker/internal/sshconn/identity"
)

// bootNotice is how pam_nologin turns logins away while systemd starts or stops.
var bootNotice = regexp.MustCompile(`System is (booting up|going down)`)

// busyRedials is how often a host that hangs up unasked is dialled again, after pauses that double.
// An sshd does that at random to newcomers once it is at MaxStartups.
const busyRedials = 4

// dial tries each login of the route once, starting with the one that last worked.
func (p *Pool) dial(r request) (*Conn, *dialError) {
	var failures []*dialError
	silent := map[string]bool{}
	for _, i := range p.fallbacks.order(r.route) {
		l := r.route.logins[i]
		if silent[l.Trust.Address()] {
			continue
		}
		conn, failed := p.logIn(r, l)
		if failed == nil {
			if len(failures) > 0 {
				p.fallbacks.remember(r.route, i)
			}
			return conn, nil
		}
		failures = append(failures, failed)
		if failed.Code == schemas.CodeHostKey {
			break // on another port, an impostor's key would pass as new
		}
		silent[l.Trust.Address()] = failed.unreachable()
	}
	return nil, combine(failures)
}

func (p *Pool) logIn(r request, l login) (*Conn, *dialError) {
	transport, err := transportWithin(l.Trust.Limits)
	if err != nil {
		return nil, localDialError(err)
	}
	check, err := p.hostKeys.Prepare(p.ctx, l.Trust, r.expect)
	if err == nil && len(check.Algorithms()) == 0 {
		err = configFailure(errors.New("HostKeyAlgorithms permits none that is supported"))
	}
	if err != nil {
		return nil, localDialError(err)
	}
	offer, err := p.keys.Offer(p.ctx, l.Credentials, l.Trust.Limits, r.route.timeout)
	if err != nil {
		return nil, localDialError(err)
	}
	var firstRefusal *dialError
	for {
		h := &handshake{pool: p, request: r, login: l, transport: transport, check: check, offer: offer, remaining: r.route.timeout}
		conn, failed := h.retry()
		shown, _, refusal := h.hostKey()
		if failed == nil || shown != nil && refusal == nil {
			return conn, failed
		}
		firstRefusal = cmp.Or(firstRefusal, failed)
		if refusal == nil || !check.AskForAnother(shown) {
			return nil, firstRefusal
		}
	}
}

// handshake is one connection on its way to being logged in.
type handshake struct {
	pool      *Pool
	request   request
	login     login
	transport ssh.Config
	check     *hostkeys.Check
	offer     *identity.Offer
	// remaining is what is left of the timeout. Waiting for a turn does not count against it.
	remaining time.Duration
	// output holds the host's banner and the complaints of a ProxyCommand.
	output outputBuffer
	// droppedEarly means that the host hung up before it showed a key, so before any login.
	droppedEarly bool

	// The key exchange has a goroutine of its own, which can outlive a failed handshake.
	mu      sync.Mutex
	shown   ssh.PublicKey
	verdict hostkeys.Verdict
	refusal error
}

// retry runs the handshake, and again if the host seems too busy for it.
func (h *handshake) retry() (*Conn, *dialError) {
	conn, failed := h.run()
	for redial := range busyRedials {
		pause := h.pool.env.busyPause << redial
		pause += rand.N(pause)
		if h.remaining -= pause; !h.droppedEarly || h.remaining <= pause || !wait.Sleep(h.pool.ctx, pause) {
			break
		}
		h.droppedEarly = false
		conn, failed = h.run()
	}
	return conn, failed
}

func (h *handshake) run() (*Conn, *dialError) {
	var jump *Conn
	if h.login.Jump != nil {
		var failed *dialError
		jump, failed = h.pool.acquire(h.pool.ctx, request{route: h.login.Jump, since: h.request.since, eager: h.request.eager, forJump: true})
		if failed != nil {
			return nil, failed.reworded("jump host: ", "")
		}
	}
	wire, err := h.connect(jump)
	if err != nil {
		return nil, h.explain(err)
	}
	// A turn is only taken once the host has spoken, so dead hosts take none.
	defer h.pool.handshakes.enter(h.pool.ctx)()
	conn := &Conn{User: h.login.User, JobCredentialsOnly: h.login.JobCredentialsOnly, socket: wire, done: make(chan struct{})}
	err = h.timed(func(ctx context.Context) error {
		stop := context.AfterFunc(ctx, func() { wire.Close() })
		client, channels, requests, err := ssh.NewClientConn(wire, h.login.Trust.Address(), h.clientConfig())
		if err == nil {
			conn.Client = ssh.NewClient(client, channels, requests)
		}
		if !stop() {
			return ctx.Err()
		}
		return err
	})
	if err != nil {
		wire.Close()
		return nil, h.explain(err)
	}
	_, conn.verdict, _ = h.hostKey()
	conn.Machine = conn.verdict.Machine
	return conn, nil
}

// timed runs a step within what is left of the timeout.
func (h *handshake) timed(step func(context.Context) error) error {
	deadline := time.Now().Add(h.remaining)
	ctx, cancel := context.WithDeadline(h.pool.ctx, deadline)
	defer cancel()
	err := step(ctx)
	h.remaining = time.Until(deadline)
	if err != nil && h.remaining <= 0 {
		return errTimedOut
	}
	return err
}

// connect returns a socket on which the server has begun to speak.
func (h *handshake) connect(jump *Conn) (wire *socket, err error) {
	if h.login.ProxyCommand != "" {
		defer h.pool.proxyStarts.enter(h.pool.ctx)()
	}
	err = h.timed(func(ctx context.Context) error {
		conn, err := h.open(ctx, jump)
		if err != nil {
			return err
		}
		wire = newSocket(conn)
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		if err = wire.greet(); err != nil {
			conn.Close()
		}
		return err
	})
	return wire, err
}

func (h *handshake) open(ctx context.Context, jump *Conn) (net.Conn, error) {
	switch {
	case jump != nil:
		return h.pool.tunnel(ctx, jump, h.login.Trust.Address())
	case h.login.ProxyCommand != "":
		return h.pool.startProxy(h.login.ProxyCommand, &h.output)
	}
	return dialWithin(ctx, h.login.Trust.Limits, h.login.Trust.Address())
}

func (h *handshake) clientConfig() *ssh.ClientConfig {
	return &ssh.ClientConfig{
		Config:            h.transport,
		ClientVersion:     clientVersion,
		User:              h.login.User,
		Auth:              h.offer.Methods(),
		HostKeyAlgorithms: h.check.Algorithms(),
		HostKeyCallback:   h.verify,
		BannerCallback: func(banner string) error {
			_, err := h.output.Write([]byte(banner))
			return err
		},
	}
}

func (h *handshake) verify(_ string, remote net.Addr, key ssh.PublicKey) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.shown != nil {
		return ssh.FixedHostKey(h.shown)("", nil, key) // a later key exchange
	}
	h.shown = key
	var ip string
	if direct, is := remote.(*net.TCPAddr); is {
		ip = direct.IP.String()
	}
	h.verdict, h.refusal = h.check.Verify(h.pool.ctx, key, ip)
	return h.refusal
}

func (h *handshake) hostKey() (ssh.PublicKey, hostkeys.Verdict, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.shown, h.verdict, h.refusal
}

func (h *handshake) explain(err error) *dialError {
	address := h.login.Trust.Address()
	shown, _, refusal := h.hostKey()
	mismatch, incompatible := errors.AsType[*ssh.AlgorithmNegotiationError](err)
	timedOut, said := errors.Is(err, errTimedOut), h.output.final()
	var failure *schemas.Failure
	switch {
	case h.pool.ctx.Err() != nil:
		return localDialError(errPoolClosed)
	case refusal != nil:
		return newDialError(refusal)
	case schemas.HasCode(err, schemas.CodeInvalid):
		return localDialError(err)
	case incompatible:
		failure = schemas.Failf(schemas.CodeLogin, "%s offers no %s algorithm that is supported and that the SSH client configuration permits, only %q; enable a current one in its sshd, or permit one of these",
			address, mismatch.What, mismatch.RequestedAlgorithms)
	case !timedOut && bootNotice.MatchString(said):
		failure = schemas.Failf(schemas.CodeUnreachable, "%s is booting or shutting down, and takes no logins; try again shortly", address)
	case h.offer.AgentError != nil:
		failure = schemas.Failf(schemas.CodeLogin, "the agent did not sign the login to %s (%v); unlock it or confirm the key's use, or set ssh.private_key_file",
			address, h.offer.AgentError)
	case timedOut && h.offer.PasswordSent:
		failure = schemas.Failf(schemas.CodeLogin, "%s did not accept the password of %q within %v; check it, or raise ssh.connect_timeout",
			address, h.login.User, h.request.route.timeout)
	case shown != nil && !timedOut && (h.offer.Started || !hungUp(err)):
		failure = schemas.Failf(schemas.CodeLogin, "%s refused the login of %q%s: %s", address, h.login.User, remark(err), h.offer.Explain())
	case h.login.ProxyCommand != "" && hungUp(err) && !errors.Is(err, errTurnedAway):
		failure = schemas.Failf(schemas.CodeUnreachable, "the ProxyCommand for %s ended before the login; check that it works with ssh", address)
	default:
		h.droppedEarly = shown == nil && hungUp(err)
		failure = unanswered(address, h.request.route.timeout, err)
	}
	return newDialError(failure.WithDetail(said))
}

// remark gives the cause of a failed login, unless that is plainly that nothing was accepted.
func remark(err error) string {
	text := strings.TrimPrefix(err.Error(), "ssh: handshake failed: ")
	switch {
	case strings.HasPrefix(text, "ssh: unable to authenticate"):
		return ""
	case hungUp(err):
		return " and hung up"
	}
	return " (" + text + ")"
}
