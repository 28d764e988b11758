package natsconn

import (
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"terraform.local/tfsystem/broker/keys"
)

// Login is the key in a folder's user.nk.
type Login struct {
	Public string
	nkeys.KeyPair
}

func readLogin(folder keys.Folder) (*Login, error) {
	pair, public, err := folder.User()
	if err != nil {
		return nil, err
	}
	return &Login{Public: public, KeyPair: pair}, nil
}

// Login returns the one that the connection uses now, or nil if it has none.
func (c *Conn) Login() *Login {
	if c.login == nil {
		return nil
	}
	return c.login.current.Load()
}

// A folderLogin follows a folder through rotations. Brokers disconnect a login that has ended,
// so it is enough to look for a new one at each reconnect.
type folderLogin struct {
	dialer  Dialer
	current atomic.Pointer[Login]
	conn    atomic.Pointer[nats.Conn]
}

func (l *folderLogin) options() []nats.Option {
	sign := func(nonce []byte) ([]byte, error) { return l.current.Load().Sign(nonce) }
	return []nats.Option{nats.Nkey(l.current.Load().Public, sign), nats.ReconnectToServer(l.beforeReconnect)}
}

// beforeReconnect leaves the choice of a server to the library, which calls it with the lock held that guards Opts.
// It tries a new login first, since a folder may arrive before the brokers know of it, and a refusal ends the connection for good.
func (l *folderLogin) beforeReconnect([]nats.Server, nats.ServerInfo) (*nats.Server, time.Duration) {
	conn := l.conn.Load()
	if next, err := readLogin(l.dialer.Keys); err == nil && conn != nil && next.Public != conn.Opts.Nkey && l.dialer.try(next) == nil {
		conn.Opts.Nkey = next.Public
		l.current.Store(next)
	}
	return nil, 0
}

// TryLogin connects once with the folder's login.
func (r Dialer) TryLogin() error {
	login, err := readLogin(r.Keys)
	if err != nil {
		return err
	}
	return r.try(login)
}

func (r Dialer) try(login *Login) error {
	options, err := r.trust()
	if err != nil {
		return err
	}
	return r.probe(append(options, nats.Nkey(login.Public, login.Sign), nats.Timeout(dialTimeout), nats.NoReconnect()))
}
