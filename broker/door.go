package broker

import (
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
	host  string
	port  int
	users []*server.NkeyUser
}

func embeddedKeys(dataDir string) keys.Set { return keys.Set(filepath.Join(dataDir, keysDir)) }

func newDoor(dataDir string, roles ...keys.Role) (*door, error) {
	if err := ensureLogins(dataDir); err != nil {
		return nil, err
	}
	d := &door{host: "127.0.0.1"}
	for _, role := range roles {
		user, err := embeddedKeys(dataDir).Folder(role).User()
		if err != nil {
			return nil, err
		}
		public, err := user.PublicKey()
		if err != nil {
			return nil, err
		}
		d.users = append(d.users, userOf(role, public))
	}
	return d, nil
}

// hasLoopback is false in some sandboxes, where the provider must work all the same.
func hasLoopback() bool {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	return err == nil && listener.Close() == nil
}

// install returns how this process itself logs in.
func (d *door) install(options *server.Options) (nats.Option, error) {
	own, err := nkeys.CreateUser()
	if err != nil {
		return nil, err
	}
	public, err := own.PublicKey()
	options.DontListen, options.Host, options.Port = false, d.host, d.port
	if d.port == 0 {
		options.Port = server.RANDOM_PORT
	}
	options.Nkeys, options.AuthTimeout = append([]*server.NkeyUser{{Nkey: public}}, d.users...), patience.Seconds()
	return nats.Nkey(public, own.Sign), err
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
