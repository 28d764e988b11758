package broker

import (
	"context"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

// cluster is a shared queue on loopback, with its nodes in this process.
type cluster struct {
	t       *testing.T
	keys    keys.Set
	configs []ServerConfig
	nodes   []*Server
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func newCluster(t *testing.T, size int, maxJobs int64) *cluster {
	c := &cluster{t: t, keys: keys.Set(filepath.Join(t.TempDir(), "keys")), nodes: make([]*Server, size)}
	must(t, c.keys.Create(true))
	var peers []string
	for i := range size {
		config := ServerConfig{Dir: t.TempDir(), Keys: c.keys, Listen: freeAddress(t), Name: "node" + strconv.Itoa(i), MaxJobs: maxJobs}
		if size > 1 {
			config.ClusterListen = freeAddress(t)
			peers = append(peers, config.ClusterListen)
		}
		c.configs = append(c.configs, config)
	}
	t.Cleanup(func() {
		for i := range c.nodes {
			c.stop(i)
		}
	})
	for i := range size {
		c.configs[i].Peers = peers
		c.start(i)
	}
	var preparing errgroup.Group
	for _, node := range c.nodes {
		preparing.Go(func() error { return node.Prepare(t.Context()) })
	}
	must(t, preparing.Wait())
	return c
}

func (c *cluster) start(i int) {
	node, err := StartServer(c.configs[i])
	must(c.t, err)
	c.nodes[i] = node
}

func (c *cluster) stop(i int) {
	if c.nodes[i] != nil {
		c.nodes[i].Close()
		c.nodes[i] = nil
	}
}

func (c *cluster) remote(role keys.Role) Remote {
	var urls []string
	for _, config := range c.configs {
		urls = append(urls, "tls://"+config.Listen)
	}
	return Remote{URL: strings.Join(urls, ","), Keys: c.keys.Folder(role)}
}

func (c *cluster) connect() *Client {
	client, err := c.remote(keys.Provider).Connect(c.t.Context())
	must(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

// member is a worker whose jobs end as a function says.
type member struct {
	*Queue
	// drain returns when the worker has left.
	drain func()
}

func (c *cluster) join(pool string, handle func(*Delivery) Ending) member {
	queue, err := c.remote(keys.Worker).Join(c.t.Context(), Membership{Pool: pool, Drain: time.Minute})
	must(c.t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		_ = queue.Serve(ctx, func(d *Delivery) {
			running.Go(func() {
				if err := d.Start(); err != nil {
					d.Finish(Ending{Err: err})
				} else {
					d.Finish(handle(d))
				}
			})
		})
	})
	m := member{Queue: queue, drain: func() {
		cancel()
		running.Wait()
	}}
	c.t.Cleanup(func() {
		queue.Close()
		m.drain()
	})
	return m
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never: %s", what)
		}
	}
}

// submit runs requests in the background, and closes the channel after their last result.
func submit(t *testing.T, client *Client, requests ...Request) <-chan Result {
	results := make(chan Result, 1000)
	go func() {
		defer close(results)
		if err := client.Do(t.Context(), requests, func(result Result) { results <- result }); err != nil {
			results <- Result{Status: schemas.Failed, Failure: schemas.AsFailure(err)}
		}
	}()
	return results
}

func expectFailure(t *testing.T, failure *schemas.Failure, code schemas.Code, text string) {
	t.Helper()
	if failure == nil || failure.Code != code || !strings.Contains(failure.Message, text) {
		t.Errorf("got %#v, want %s: %s", failure, code, text)
	}
}

func expectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}
