// Package cluster runs a shared queue as real processes on loopback: three brokers and any number of
// workers, which can be killed, paused and cut off. They end with Close or with the process that started them.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/deploy/lab"
)

const size = 3

// Each process and relay has an address of its own, so these ports are free, also after a restart.
const clientPort, peerPort, httpPort, relayPort = "20422", "20622", "20822", "20922"

// Options describe a cluster.
type Options struct {
	// Program is the path of tfsystem.
	Program string
	// Dir gets the keys, the stores and a log for each process.
	Dir string
	// Relayed puts relays before the nodes, so that their links can fail.
	Relayed bool
	// DiskSize, if set, puts the last node's store on a Disk of so many bytes. That needs root.
	DiskSize int64
}

// Cluster is three nodes and their workers.
type Cluster struct {
	Keys    keys.Set
	Nodes   []*Node
	Workers []*Process

	options Options
	closers []io.Closer

	mu        sync.Mutex
	processes []*Process
}

// Node is a broker.
type Node struct {
	*Process
	// Clients and Peers are the ways to it for providers and workers, and for the other nodes. They need Relayed.
	Clients, Peers *Relay
	// Disk is nil if the store is in Dir.
	Disk *Disk
}

// Start returns once every node is ready. ctx bounds the start, not the cluster's life.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c := &Cluster{options: options, Keys: keys.Set(filepath.Join(options.Dir, "keys"))}
	if err := c.start(ctx); err != nil {
		c.Close()
		return nil, fmt.Errorf("cluster: %w", err)
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	if said, err := exec.CommandContext(ctx, c.options.Program, "keys", "init", "--dir", c.options.Dir).CombinedOutput(); err != nil {
		return fmt.Errorf("making keys: %w\n%s", err, said)
	}
	var peers []string
	for i := range size {
		node, err := c.newNode(fmt.Sprint("node", i+1))
		if err != nil {
			return err
		}
		c.Nodes, peers = append(c.Nodes, node), append(peers, node.Peers.or(node.at(peerPort)))
	}
	for i, node := range c.Nodes {
		store := filepath.Join(c.options.Dir, node.Name)
		if c.options.DiskSize > 0 && i == size-1 {
			disk, err := mountDisk(store, c.options.DiskSize)
			if err != nil {
				return err
			}
			node.Disk, store, c.closers = disk, filepath.Join(disk.root, "store"), append(c.closers, disk)
		}
		node.args = []string{
			"broker", "--name", node.Name, "--dir", store, "--keys", string(c.Keys),
			"--listen", node.at(clientPort), "--cluster-listen", node.at(peerPort), "--peers", strings.Join(peers, ","),
		}
		if err := node.Start(); err != nil {
			return err
		}
	}
	return c.AwaitNodes(ctx)
}

func (c *Cluster) newNode(name string) (_ *Node, err error) {
	node := &Node{}
	if node.Process, err = c.newProcess(name); err != nil || !c.options.Relayed {
		return node, err
	}
	if node.Clients, err = c.Relay(node.at(clientPort)); err == nil {
		node.Peers, err = c.Relay(node.at(peerPort))
	}
	return node, err
}

func (c *Cluster) newProcess(name string) (*Process, error) {
	address, err := c.reserveAddress()
	if err != nil {
		return nil, err
	}
	p := &Process{Name: name, program: c.options.Program, dir: c.options.Dir, address: address}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.processes = append(c.processes, p)
	return p, nil
}

func (c *Cluster) reserveAddress() (string, error) {
	address, reservation, err := lab.ReserveAddress()
	if err == nil {
		c.closers = append(c.closers, reservation)
	}
	return address, err
}

// AwaitNodes waits until every node has caught up with a working cluster.
func (c *Cluster) AwaitNodes(ctx context.Context) error {
	for _, node := range c.Nodes {
		if err := node.AwaitReady(ctx); err != nil {
			return err
		}
	}
	return nil
}

// URL names all nodes, as providers and workers reach them.
func (c *Cluster) URL() string {
	return c.url(func(node *Node) string { return node.Clients.or(node.at(clientPort)) })
}

func (c *Cluster) url(endpoint func(*Node) string) string {
	urls := make([]string, len(c.Nodes))
	for i, node := range c.Nodes {
		urls[i] = "tls://" + endpoint(node)
	}
	return strings.Join(urls, ",")
}

// Queue is the provider's setting for this cluster.
func (c *Cluster) Queue() string {
	return fmt.Sprintf("{ url = %q, keys = %q }", c.URL(), c.Keys.Folder(keys.Provider))
}

// AddWorkers starts workers of the default pool with further flags, and waits until all have divided it evenly.
func (c *Cluster) AddWorkers(ctx context.Context, count int, flags ...string) error {
	for range count {
		worker, err := c.newProcess(fmt.Sprint("worker", len(c.Workers)+1))
		if err != nil {
			return err
		}
		worker.args = append([]string{"worker", "--server", c.URL(), "--keys", string(c.Keys.Folder(keys.Worker))}, flags...)
		c.Workers = append(c.Workers, worker)
		if err := worker.Start(); err != nil {
			return err
		}
	}
	return c.AwaitWorkers(ctx)
}

// dialer returns the process that made a connection, or nil if it is not one of the cluster's.
func (c *Cluster) dialer(conn net.Conn) *Process {
	socket := farSocket(conn)
	c.mu.Lock()
	defer c.mu.Unlock()
	if i := slices.IndexFunc(c.processes, func(p *Process) bool { return hasOpen(p.PID(), socket) }); i >= 0 {
		return c.processes[i]
	}
	return nil
}

// Crashes tells of each process that has ended unasked.
func (c *Cluster) Crashes() (err error) {
	for _, p := range c.processes {
		err = errors.Join(err, p.crashes())
	}
	return err
}

// Close kills the processes and closes the relays. It leaves Dir as it is.
func (c *Cluster) Close() {
	for _, p := range c.processes {
		p.Kill()
	}
	for _, closer := range slices.Backward(c.closers) {
		closer.Close()
	}
}
