package broker

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"terraform.local/tfsystem/broker/internal/whole"
	"terraform.local/tfsystem/broker/keys"
)

const (
	startPoll = 50 * time.Millisecond
	// tlsPatience, in seconds, allows for a busy machine.
	tlsPatience = 10
)

// ServerConfig describes one node of a shared queue.
type ServerConfig struct {
	// Dir holds the streams, and the keys unless Keys is set. Of those, the node reads only the broker's folder.
	Dir  string
	Keys keys.Set
	// Listen is the HOST:PORT for clients. Port 0 picks a free one.
	Listen string
	// TLSNames are further names for the node's certificate.
	TLSNames []string
	// CertFile and KeyFile, if set, are shown to clients in place of that certificate.
	CertFile, KeyFile string

	// Name tells the nodes of a cluster apart, and must not change. The default is the name that it had, or at first the machine's and the cluster port.
	Name string
	// ClusterListen is the HOST:PORT for the other nodes, and Peers are theirs. Peers may include the node itself.
	ClusterListen string
	Peers         []string

	// MaxJobs is as in Layout.
	MaxJobs int64
	Log     *slog.Logger
}

func (c ServerConfig) clustered() bool { return c.ClusterListen != "" || len(c.Peers) > 0 }

func (c ServerConfig) options() (*server.Options, error) {
	host, port, err := splitAddress(c.Listen)
	if err != nil {
		return nil, err
	}
	if err := c.checkFolder(); err != nil {
		return nil, err
	}
	if err := c.ensureKeys(); err != nil {
		return nil, err
	}
	folder := c.Keys.Folder(keys.Broker)
	machine, _ := os.Hostname()
	own, err := folder.Issue(append([]string{host, machine, "localhost", "127.0.0.1", "::1"}, c.TLSNames...))
	if err != nil {
		return nil, err
	}
	shown := own
	if c.CertFile != "" || c.KeyFile != "" {
		if shown, err = tls.LoadX509KeyPair(c.CertFile, c.KeyFile); err != nil {
			return nil, fmt.Errorf("the TLS certificate and its key: %w", err)
		}
	}
	options := storeOptions(c.Dir)
	options.ServerName, options.Host, options.Port = cmp.Or(c.Name, machine), host, cmp.Or(port, server.RANDOM_PORT)
	options.SyncAlways = true
	options.TLSConfig = &tls.Config{Certificates: []tls.Certificate{shown}, MinVersion: tls.VersionTLS12}
	options.TLSTimeout, options.AuthTimeout = tlsPatience, tlsPatience
	// On loopback nobody can listen in, and a key is still needed.
	options.AllowNonTLS = host == "localhost" || net.ParseIP(host).IsLoopback()
	// A paused worker is cut off soon, so that what is sent to it does not pile up.
	options.PingInterval = 5 * time.Second
	if !c.clustered() {
		return options, nil
	}
	return options, c.joinCluster(options, own)
}

func (c ServerConfig) ensureKeys() error {
	switch {
	case c.Keys.Exists():
		return nil
	case c.clustered():
		return fmt.Errorf("%s is missing: the nodes of a cluster share their keys, so run tfsystem keys init once and copy its broker folder to each", c.Keys.Folder(keys.Broker))
	case exists(filepath.Join(c.Dir, server.JetStreamStoreDir)):
		return fmt.Errorf("%s is missing, but %s has a history; restore the keys, or run tfsystem keys init and lose what the history holds sealed", c.Keys, c.Dir)
	}
	c.Log.Info("making keys", "folder", c.Keys)
	if err := c.Keys.Create(true); err != nil {
		return err
	}
	return whole.Sync(filepath.Dir(filepath.Clean(string(c.Keys))))
}

// joinCluster lets in only nodes with a certificate of the same authority.
func (c ServerConfig) joinCluster(options *server.Options, own tls.Certificate) error {
	if c.ClusterListen == "" || len(c.Peers) < 2 {
		return errors.New("a cluster has three nodes or more: give this one an address for the others, and at least two peers")
	}
	host, port, err := splitAddress(c.ClusterListen)
	if err != nil {
		return err
	}
	authority, err := c.Keys.Folder(keys.Broker).CA()
	if err != nil {
		return err
	}
	if options.ServerName, err = c.nodeName(options.ServerName + "-" + strconv.Itoa(port)); err != nil {
		return err
	}
	options.Cluster = server.ClusterOpts{
		Name: "tfsystem", Host: host, Port: port, TLSTimeout: tlsPatience, AuthTimeout: tlsPatience,
		// Clients use the addresses that they were given, which are the ones known to work from where they are.
		NoAdvertise: true, PingInterval: 2 * time.Second, MaxPingsOut: 3,
		// One route between two nodes. With several, the news of a consumer can overtake that of where it takes pulls,
		// and the nats CLI does not repeat a lost first pull before its consumer expires.
		PoolSize: -1,
		TLSConfig: &tls.Config{
			Certificates: []tls.Certificate{own}, ServerName: keys.BrokerName, MinVersion: tls.VersionTLS13,
			RootCAs: authority, ClientCAs: authority, ClientAuth: tls.RequireAndVerifyClientCert,
		},
	}
	for _, peer := range c.Peers {
		if _, _, err := splitAddress(peer); err != nil {
			return err
		}
		options.Routes = append(options.Routes, &url.URL{Scheme: "nats-route", Host: peer})
	}
	return nil
}

func splitAddress(address string) (host string, port int, err error) {
	host, digits, err := net.SplitHostPort(address)
	number, badPort := strconv.ParseUint(digits, 10, 16)
	if err != nil || badPort != nil {
		return "", 0, fmt.Errorf("%q is not HOST:PORT", address)
	}
	return host, int(number), nil
}
