// Package brokertest starts queues, and workers that stand in for real ones, for the tests of the broker packages.
package brokertest

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
	"terraform.local/tfsystem/schemas"
)

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// NewDataDir returns a path that does not exist yet.
func NewDataDir(t testing.TB) string { return filepath.Join(t.TempDir(), "data") }

// Open starts an embedded queue that lasts as long as the test.
func Open(t testing.TB, dataDir string) *embedded.Broker {
	t.Helper()
	e, err := embedded.Open(t.Context(), dataDir)
	Must(t, err)
	t.Cleanup(func() { Must(t, e.Close()) })
	return e
}

// Serve ends each job as handle says, until the test ends or stop is called.
func Serve(t testing.TB, e *embedded.Broker, handle func(*broker.Delivery) broker.Ending) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		// A failing queue shows in Do.
		_ = e.Queue().Serve(ctx, func(d *broker.Delivery) { running.Go(func() { d.Finish(handle(d)) }) })
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// Succeed ends a job as unchanged.
func Succeed(*broker.Delivery) broker.Ending { return broker.Ending{} }

// DecodeAs decodes a spec of one kind.
func DecodeAs[Spec schemas.Spec](encoded []byte) (schemas.Spec, error) {
	var spec Spec
	err := json.Unmarshal(encoded, &spec)
	return spec, err
}

// Claim opens the job's spec and claims the job.
func Claim[Spec schemas.Spec](d *broker.Delivery, repeatable bool) error {
	if _, err := d.Spec(DecodeAs[Spec]); err != nil {
		return err
	}
	_, err := d.Claim(broker.Intent{Once: !repeatable})
	return err
}

// Request converges a spec on some hosts.
func Request(spec schemas.Spec, hosts ...string) broker.Request {
	r := broker.Request{Action: schemas.Converge, Spec: spec}
	for _, host := range hosts {
		r.Recipients = append(r.Recipients, broker.Recipient{Target: schemas.Target{Host: host}})
	}
	return r
}

// Numbered returns so many host names.
func Numbered(count int) []string {
	hosts := make([]string, count)
	for i := range hosts {
		hosts[i] = "web" + strconv.Itoa(i)
	}
	return hosts
}

// Do returns the results of requests.
func Do(t testing.TB, e *embedded.Broker, requests ...broker.Request) (results []broker.Result) {
	t.Helper()
	Must(t, e.Client().Do(t.Context(), requests, func(result broker.Result) { results = append(results, result) }))
	return results
}

// ReadHistory reads an embedded history.
func ReadHistory(ctx context.Context, dataDir string, filter history.Filter, each func(*schemas.Event) error) error {
	log, err := history.Open(dataDir)
	if err != nil {
		return err
	}
	defer log.Close()
	return log.Read(ctx, filter, each)
}

// Events returns those of an embedded history.
func Events(t testing.TB, dataDir string, filter history.Filter) (events []*schemas.Event) {
	t.Helper()
	Must(t, ReadHistory(t.Context(), dataDir, filter, func(event *schemas.Event) error {
		events = append(events, event)
		return nil
	}))
	return events
}

// Only selects the events of one type.
func Only(eventType schemas.EventType) history.Filter {
	return history.Filter{Types: []schemas.EventType{eventType}}
}

// SecretState is a kind's state that only the submitter may read.
type SecretState struct {
	Path string `json:"path" secret:"reply"`
	Text []byte `json:"text,omitzero" secret:"reply"`
}

// Cluster is a shared queue on loopback, with its nodes in this process.
type Cluster struct {
	T       testing.TB
	Keys    keys.Set
	Configs []server.Config
	Nodes   []*server.Server
}

// FreeAddress is on loopback. A port that the kernel chose could go to another socket while a node is down, so it is the address that is drawn.
func FreeAddress() string {
	return fmt.Sprintf("127.%d.%d.%d:%d", 1+rand.N(254), rand.N(256), 1+rand.N(254), 10000+rand.N(10000))
}

// NewCluster returns once its nodes have their streams.
func NewCluster(t testing.TB, size int, maxJobs int64) *Cluster {
	c := &Cluster{T: t, Keys: keys.Set(filepath.Join(t.TempDir(), "keys")), Nodes: make([]*server.Server, size)}
	Must(t, c.Keys.Create(true))
	var peers []string
	for i := range size {
		config := server.Config{Dir: t.TempDir(), Keys: c.Keys, Listen: FreeAddress(), Name: "node" + strconv.Itoa(i), MaxJobs: maxJobs}
		if size > 1 {
			config.ClusterListen = FreeAddress()
			peers = append(peers, config.ClusterListen)
		}
		c.Configs = append(c.Configs, config)
	}
	t.Cleanup(func() {
		for i := range c.Nodes {
			c.Stop(i)
		}
	})
	for i := range size {
		c.Configs[i].Peers = peers
		c.Start(i)
	}
	var preparing errgroup.Group
	for _, node := range c.Nodes {
		preparing.Go(func() error { return node.Prepare(t.Context()) })
	}
	Must(t, preparing.Wait())
	return c
}

// StartStock runs a plain nats-server with the users that a set prints, and returns its URL.
func StartStock(t *testing.T, set keys.Set) string {
	config, err := server.AccountsConfig(set.Folder(keys.Broker), "MINE")
	Must(t, err)
	options := &natsd.Options{Host: "127.0.0.1", Port: natsd.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir()}
	Must(t, options.ProcessConfigString("accounts {\n"+config+"}"))
	stock, err := natsd.NewServer(options)
	Must(t, err)
	stock.Start()
	t.Cleanup(func() {
		stock.Shutdown()
		stock.WaitForShutdown()
	})
	return stock.ClientURL()
}

func (c *Cluster) Start(i int) {
	node, err := server.Start(c.Configs[i])
	Must(c.T, err)
	c.Nodes[i] = node
}

func (c *Cluster) Stop(i int) {
	if c.Nodes[i] != nil {
		c.Nodes[i].Close()
		c.Nodes[i] = nil
	}
}

func (c *Cluster) Remote(role keys.Role) broker.Remote {
	var urls []string
	for _, config := range c.Configs {
		urls = append(urls, "tls://"+config.Listen)
	}
	return broker.Remote{URL: strings.Join(urls, ","), Keys: c.Keys.Folder(role)}
}

func (c *Cluster) Connect() *broker.Client {
	client, err := c.Remote(keys.Provider).Connect(c.T.Context())
	Must(c.T, err)
	c.T.Cleanup(client.Close)
	return client
}

// Member is a worker whose jobs end as a function says.
type Member struct {
	*broker.Queue
	// Drain returns when the worker has left.
	Drain func()
}

func (c *Cluster) Join(pool string, handle func(*broker.Delivery) broker.Ending) Member {
	queue, err := c.Remote(keys.Worker).Join(c.T.Context(), broker.Membership{Pool: pool, Drain: time.Minute})
	Must(c.T, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		_ = queue.Serve(ctx, func(d *broker.Delivery) {
			running.Go(func() {
				if err := d.Start(); err != nil {
					d.Finish(broker.Ending{Err: err})
				} else {
					d.Finish(handle(d))
				}
			})
		})
	})
	m := Member{Queue: queue, Drain: func() {
		cancel()
		running.Wait()
	}}
	c.T.Cleanup(func() {
		queue.Close()
		m.Drain()
	})
	return m
}

// Eventually waits until a condition holds.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never: %s", what)
		}
	}
}

// Submit runs requests in the background, and closes the channel after their last result.
func Submit(t *testing.T, client *broker.Client, requests ...broker.Request) <-chan broker.Result {
	results := make(chan broker.Result, 1000)
	go func() {
		defer close(results)
		if err := client.Do(t.Context(), requests, func(result broker.Result) { results <- result }); err != nil {
			results <- broker.Result{Status: schemas.Failed, Failure: schemas.AsFailure(err)}
		}
	}()
	return results
}

// ExpectFailure checks the code and part of the message.
func ExpectFailure(t *testing.T, failure *schemas.Failure, code schemas.Code, text string) {
	t.Helper()
	if failure == nil || failure.Code != code || !strings.Contains(failure.Message, text) {
		t.Errorf("got %#v, want %s: %s", failure, code, text)
	}
}

// ExpectError checks part of the message.
func ExpectError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

// Noise is the same incompressible content each time.
func Noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

// CopyAttachment reads the job's attachment.
func CopyAttachment(d *broker.Delivery, to io.Writer) error {
	content, err := d.OpenAttachment(d.Context())
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(to, content)
	return err
}

// ExpectHosts checks the host of each event.
func ExpectHosts(t *testing.T, events []*schemas.Event, want []string) {
	t.Helper()
	var got []string
	for _, event := range events {
		got = append(got, event.Host)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got events for %v, want %v", got, want)
	}
}

// InPool sends a request to another pool.
func InPool(pool string, r broker.Request) broker.Request {
	for i := range r.Recipients {
		r.Recipients[i].Target.Pool = pool
	}
	return r
}
