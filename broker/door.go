package broker

import (
	"cmp"
	"net"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nkeys"

	"terraform.local/tfsystem/broker/keys"
)

// A door lets other processes into an embedded server, on loopback and with a key from its data_dir.
type door struct {
	host   string
	port   int
	logins map[keys.Role][]string
}

func embeddedKeys(dataDir string) keys.Set { return keys.Set(filepath.Join(dataDir, keysDir)) }

func newDoor(dataDir string, roles ...keys.Role) (*door, error) {
	if err := ensureLogins(dataDir); err != nil {
		return nil, err
	}
	d := &door{host: "127.0.0.1", logins: map[keys.Role][]string{}}
	for _, role := range roles {
		user, err := embeddedKeys(dataDir).Folder(role).User()
		if err != nil {
			return nil, err
		}
		public, err := user.PublicKey()
		if err != nil {
			return nil, err
		}
		d.logins[role] = []string{public}
	}
	return d, nil
}

// hasLoopback is false in some sandboxes, where the provider must work all the same.
func hasLoopback() bool {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	return err == nil && listener.Close() == nil
}

// install returns how this process itself logs in, and the gate that it must then serve.
func (d *door) install(options *server.Options) (nats.Option, gate, error) {
	own, err := nkeys.CreateUser()
	if err != nil {
		return nil, "", err
	}
	public, err := own.PublicKey()
	if err != nil {
		return nil, "", err
	}
	options.DontListen, options.Host, options.Port = false, d.host, cmp.Or(d.port, server.RANDOM_PORT)
	options.AuthTimeout = patience.Seconds()
	return nats.Nkey(public, own.Sign), gateOf(public), admit(options, d.logins, public)
}

func dialEmbedded(url string, folder keys.Folder) (*link, error) {
	login, err := logIn(folder)
	if err != nil {
		return nil, err
	}
	conn, err := nats.Connect(strings.TrimSpace(url), login, nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	return newLink(conn, false)
}
