package server

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"

	"terraform.local/tfsystem/broker/internal/durable"
	"terraform.local/tfsystem/broker/internal/natsserver"
	"terraform.local/tfsystem/broker/keys"
)

// tlsTimeout, in seconds, allows for a busy machine.
const tlsTimeout = 10

// Config describes one node of a shared queue.
type Config struct {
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

	// AwaitRestore keeps an empty queue from taking jobs until Refill or SetUp.
	AwaitRestore bool
	// MaxJobs is as in Layout.
	MaxJobs int64
	Log     *slog.Logger
}

func (c Config) clustered() bool { return c.ClusterListen != "" || len(c.Peers) > 0 }

func (c Config) options() (*natsd.Options, error) {
	host, port, err := natsserver.SplitAddress(c.Listen)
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
	options := natsserver.Options(c.Dir)
	options.ServerName, options.Host, options.Port = cmp.Or(c.Name, machine), host, cmp.Or(port, natsd.RANDOM_PORT)
	options.SyncAlways = true
	options.TLSConfig = &tls.Config{Certificates: []tls.Certificate{shown}, MinVersion: tls.VersionTLS12}
	options.TLSTimeout, options.AuthTimeout = tlsTimeout, tlsTimeout
	// On loopback nobody can listen in, and a key is still needed.
	options.AllowNonTLS = host == "localhost" || net.ParseIP(host).IsLoopback()
	// A paused worker is cut off soon, so that what is sent to it does not pile up.
	options.PingInterval = 5 * time.Second
	if !c.clustered() {
		return options, nil
	}
	return options, c.joinCluster(options, own)
}

func (c Config) ensureKeys() error {
	switch {
	case c.Keys.Exists():
		return nil
	case c.clustered():
		return fmt.Errorf("%s is missing: the nodes of a cluster share their keys, so run tfsystem keys init once and copy its broker folder to each", c.Keys.Folder(keys.Broker))
	case c.hasStreams():
		return fmt.Errorf("%s is missing, but %s has a history; restore the keys, or run tfsystem keys init and lose the encrypted content, commands and output in it", c.Keys, c.Dir)
	}
	c.Log.Info("making keys", "folder", c.Keys)
	if err := c.Keys.Create(true); err != nil {
		return err
	}
	return durable.Sync(filepath.Dir(filepath.Clean(string(c.Keys))))
}

// joinCluster lets in only nodes with a certificate of the same authority.
func (c Config) joinCluster(options *natsd.Options, own tls.Certificate) error {
	if c.ClusterListen == "" || len(c.Peers) < 2 {
		return errors.New("a cluster has three nodes or more: give this one --cluster-listen, and at least two --peers")
	}
	host, port, err := natsserver.SplitAddress(c.ClusterListen)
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
	options.Cluster = natsd.ClusterOpts{
		Name: "tfsystem", Host: host, Port: port, TLSTimeout: tlsTimeout, AuthTimeout: tlsTimeout,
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
		if _, _, err := natsserver.SplitAddress(peer); err != nil {
			return err
		}
		options.Routes = append(options.Routes, &url.URL{Scheme: "nats-route", Host: peer})
	}
	// An empty node takes the number of routes for the cluster's size. With two, a pair that
	// had lost their disks would found a new cluster while the node that has the data is away.
	if len(options.Routes) < leastNodes {
		options.Routes = append(options.Routes, &url.URL{Scheme: "nats-route", Host: net.JoinHostPort(cmp.Or(host, "127.0.0.1"), strconv.Itoa(port))})
	}
	return nil
}

// nameFile holds the name by which the other nodes know the one that has the folder.
const nameFile = "name"

// legacyNodeMark is in the folder of a node of release 0.1.0, which wrote no nameFile.
const legacyNodeMark = "jetstream/$SYS/_js_/_meta_"

func (c Config) hasStreams() bool {
	return durable.Exists(filepath.Join(c.Dir, natsd.JetStreamStoreDir))
}

// checkFolder refuses streams of the other kind of broker. A cluster deletes those
// that it did not make, and a node that runs alone diverges from the others.
func (c Config) checkFolder() error {
	wasNode := durable.Exists(filepath.Join(c.Dir, nameFile)) || durable.Exists(filepath.Join(c.Dir, legacyNodeMark))
	switch {
	case !c.hasStreams() && !c.clustered():
		return os.RemoveAll(filepath.Join(c.Dir, nameFile)) // A node that failed to start may have left it.
	case c.clustered() && !wasNode && c.hasStreams():
		return fmt.Errorf("%s holds a single broker's history, which a cluster would delete; give the node an empty folder, "+
			"and move the history with tfsystem queue backup and restore", c.Dir)
	case !c.clustered() && wasNode:
		return fmt.Errorf("%s belongs to a node of a cluster; give it its --cluster-listen and --peers, or start a single broker on an empty folder", c.Dir)
	}
	return nil
}

// nodeName returns the name that was given, or else the folder's, or else first. Under a new one, the
// node would be a new member, and the cluster would have one copy less of everything.
func (c Config) nodeName(first string) (string, error) {
	path := filepath.Join(c.Dir, nameFile)
	stored, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	known := strings.TrimSpace(strings.TrimPrefix(string(stored), "\uFEFF"))
	name := cmp.Or(c.Name, known, first)
	if name == known {
		return name, nil
	}
	return name, durable.Write(path, []byte(name+"\n"))
}
