package server_test

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/embedded"
	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/internal/datadir"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/natsserver"
	"terraform.local/tfsystem/broker/internal/store"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
	"terraform.local/tfsystem/schemas"
)

const (
	apiPrefix   = "$JS.API."
	sampleJob   = wire.JobsPrefix + "default.1.web"
	sampleEvent = wire.EventsPrefix + "web.outcome.a.b.c"
)

var guests = []keys.Role{keys.Provider, keys.Auditor}

// openStore starts the server of an embedded queue, with its process's own connection.
func openStore(t *testing.T, dir datadir.Dir) (node *store.Running, url string) {
	_, err := dir.Prepare()
	bt.Must(t, err)
	logins, err := dir.Logins(guests...)
	bt.Must(t, err)
	node, err = store.Open(t.Context(), dir.History(), &natsserver.Listener{Host: "127.0.0.1", Logins: logins})
	bt.Must(t, err)
	t.Cleanup(func() { bt.Must(t, node.Close(context.Background())) })
	return node, node.URL()
}

// TestCluster does the same on three nodes.
func TestGuestsStoreNothing(t *testing.T) {
	t.Parallel()
	t.Run("one broker", func(t *testing.T) {
		t.Parallel()
		testGuestsStoreNothing(t, bt.NewCluster(t, 1, 0))
	})
	t.Run("embedded and served", func(t *testing.T) {
		t.Parallel()
		dataDir := bt.NewDataDir(t)
		set := datadir.Dir(dataDir).Keys()
		node, url := openStore(t, datadir.Dir(dataDir))
		addSamples(t, node.Conn)
		for _, role := range guests {
			tryToStore(t, visit(t, url, set.Folder(role)), role)
			expectLimitedConsumers(t, visit(t, url, set.Folder(role)))
		}

		ctx, stop := context.WithCancel(t.Context())
		var serving sync.WaitGroup
		defer serving.Wait()
		defer stop()
		served := make(chan string, 1)
		serving.Go(func() {
			defer close(served)
			if err := embedded.Mirror(ctx, dataDir, "127.0.0.1:0", func(url string, _ keys.Folder) { served <- url }); !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
		})
		if url = <-served; url != "" {
			tryToStore(t, visit(t, url, set.Folder(keys.Auditor)), keys.Auditor)
			expectLimitedConsumers(t, visit(t, url, set.Folder(keys.Auditor)))
		}
	})
	t.Run("a stock server", func(t *testing.T) {
		t.Parallel()
		set := keys.Set(filepath.Join(t.TempDir(), "keys"))
		bt.Must(t, set.Create(false))
		url := bt.StartStock(t, set)
		owner := visit(t, url, set.Folder(keys.Broker))
		bt.Must(t, server.SetUp(t.Context(), broker.Remote{URL: url, Keys: set.Folder(keys.Broker)}, server.Layout{}))
		addSamples(t, owner)
		for _, role := range guests {
			tryToStore(t, visit(t, url, set.Folder(role)), role)
		}
	})
}

func testGuestsStoreNothing(t *testing.T, c *bt.Cluster) {
	addSamples(t, c.Nodes[0].Node().Conn)
	for _, config := range c.Configs {
		for _, role := range guests {
			tryToStore(t, visit(t, config.Listen, c.Keys.Folder(role)), role)
			expectLimitedConsumers(t, visit(t, config.Listen, c.Keys.Folder(role)))
		}
	}

	// A consumer's name is all that it takes to pull from it or delete it.
	auditor := visit(t, c.Configs[0].Listen, c.Keys.Folder(keys.Auditor))
	overheard, err := auditor.NATS.SubscribeSync(wire.ClientInbox + ".>")
	bt.Must(t, errors.Join(err, auditor.NATS.Flush()))
	c.Connect().Close()
	bt.Must(t, auditor.NATS.Flush())
	if count, _, _ := overheard.Pending(); count > 0 {
		t.Errorf("an auditor overheard %d answers to a provider", count)
	}
}

// visit logs in as any NATS client would.
func visit(t *testing.T, url string, folder keys.Folder) *natsconn.Conn {
	login, err := nats.NkeyOptionFromSeed(folder.UserFile())
	bt.Must(t, err)
	conn, err := nats.Connect(url, login, nats.NoReconnect(), nats.Timeout(natsconn.RequestTimeout), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	bt.Must(t, err)
	l := natsconn.NewShared(conn, 0)
	t.Cleanup(l.Close)
	return l
}

// addSamples stores something to read. The job is for a pool that no test serves.
func addSamples(t *testing.T, l *natsconn.Conn) {
	job := &schemas.Job{ID: "sample", Target: schemas.Target{Host: "web", Pool: "unserved"}}
	bt.Must(t, l.Record(t.Context(), job, new(wire.NewEvent(job, schemas.Claimed, "")), true))
	bt.Must(t, l.Publish(t.Context(), natsconn.NewMessage(wire.JobSubject(job.Target), []byte("{}"))))
}

// tryToStore names the subjects of the streams wherever NATS lets a client say where an answer goes.
func tryToStore(t *testing.T, guest *natsconn.Conn, role keys.Role) {
	t.Helper()
	targets := []string{sampleEvent, wire.PoolsPrefix + "default.owners", wire.RosterSubject, wire.InfoSubject(wire.ContentBucket, "a")}
	if role == keys.Auditor {
		targets = append(targets, sampleJob, wire.InfoSubject(wire.TransitBucket, "a"))
	}
	before := lastSequences(t, guest)
	consumer, err := guest.JS.CreateConsumer(t.Context(), wire.EventsStream, jetstream.ConsumerConfig{Name: wire.NewID(), InactiveThreshold: time.Minute})
	bt.Must(t, err)
	name := wire.EventsStream + "." + consumer.CachedInfo().Name
	requests := map[string]string{
		apiPrefix + "INFO":                                 "",
		apiPrefix + "STREAM.INFO." + wire.JobsStream:       "",
		apiPrefix + "STREAM.MSG.GET." + wire.EventsStream:  `{"seq":1}`,
		apiPrefix + "DIRECT.GET." + wire.JobsStream:        `{"seq":1,"next_by_subj":">","batch":2}`,
		apiPrefix + "CONSUMER.CREATE." + wire.EventsStream: "{}",
		apiPrefix + "CONSUMER.INFO." + name:                "",
		apiPrefix + "CONSUMER.MSG.NEXT." + name:            `{"batch":1,"no_wait":true}`,
		"$JS.ACK." + name + ".1.1.1.1.0":                   "+ACK",
	}
	for _, target := range targets {
		// A push consumer waits for a subscriber. Most of these are refused, and so are some of the consumers.
		_, err := guest.NATS.SubscribeSync(target)
		bt.Must(t, err)
		_, _ = guest.JS.CreatePushConsumer(t.Context(), wire.EventsStream, jetstream.ConsumerConfig{DeliverSubject: target})
		bt.Must(t, guest.NATS.PublishMsg(&nats.Msg{Subject: apiPrefix + "INFO", Header: nats.Header{natsd.MsgTraceDest: {target}}}))
		for subject, body := range requests {
			bt.Must(t, guest.NATS.PublishRequest(subject, target, []byte(body)))
		}
	}
	// Each is answered, and so the earlier ones have been.
	for subject, body := range requests {
		if _, err := guest.NATS.Request(subject, []byte(body), natsconn.RequestTimeout); err != nil {
			t.Errorf("the %s asked %s: %v", role, subject, err)
		}
	}
	if after := lastSequences(t, guest); !maps.Equal(before, after) {
		t.Errorf("the %s took the streams from %v to %v", role, before, after)
	}
}

func lastSequences(t *testing.T, l *natsconn.Conn) map[string]uint64 {
	last, streams := map[string]uint64{}, l.JS.ListStreams(t.Context())
	for info := range streams.Info() {
		last[info.Config.Name] = info.State.LastSeq
	}
	if bt.Must(t, streams.Err()); last[wire.EventsStream] == 0 {
		t.Fatalf("the streams are %v", last)
	}
	return last
}

func expectLimitedConsumers(t *testing.T, guest *natsconn.Conn) {
	t.Helper()
	// A server that restarts would begin to deliver this one.
	_, err := guest.JS.CreatePushConsumer(t.Context(), wire.EventsStream, jetstream.ConsumerConfig{DeliverSubject: sampleJob, InactiveThreshold: natsconn.Forever})
	bt.ExpectError(t, err, "only read with a pull consumer")

	config := jetstream.ConsumerConfig{Durable: wire.NewID()}
	consumer, err := guest.JS.CreateConsumer(t.Context(), wire.EventsStream, config)
	bt.Must(t, err)
	if made := consumer.CachedInfo().Config; !made.MemoryStorage || made.InactiveThreshold != time.Hour {
		t.Errorf("a consumer would stay: %+v", made)
	}
	config.Description = "changed"
	if _, err := guest.JS.UpdateConsumer(t.Context(), wire.EventsStream, config); !errors.Is(err, jetstream.ErrConsumerExists) {
		t.Errorf("changing a consumer gave %v", err)
	}
}

func TestNoRoleCanAlterHistory(t *testing.T) {
	t.Parallel()
	c := bt.NewCluster(t, 1, 0)
	var altering []string
	for _, stream := range []string{wire.EventsStream, wire.JobsStream, wire.BucketStream(wire.ContentBucket)} {
		for _, call := range []string{"PURGE", "DELETE", "UPDATE", "MSG.DELETE"} {
			altering = append(altering, apiPrefix+"STREAM."+call+"."+stream)
		}
	}
	takeJobs := "$JS.API.CONSUMER.CREATE." + wire.JobsStream + ".thief"
	for role, forbidden := range map[keys.Role][]string{
		keys.Provider: {sampleEvent, takeJobs, wire.PoolsPrefix + "default.owners", wire.RosterSubject},
		keys.Worker:   {sampleJob, wire.RosterSubject},
		keys.Auditor: {
			sampleJob, sampleEvent, takeJobs, wire.CancelSubject, "$JS.API.CONSUMER.NAMES." + wire.EventsStream, "$JS.FC." + wire.EventsStream + ".a.b",
			"$JS.API.CONSUMER.DELETE." + wire.JobsStream + ".a", "$JS.API.CONSUMER.MSG.NEXT." + wire.JobsStream + ".a", "$JS.ACK." + wire.JobsStream + ".a.1.1.1.1.0",
		},
	} {
		for _, subject := range append(forbidden, altering...) {
			l, err := natsconn.Dialer(c.Remote(role)).Dial(role)
			bt.Must(t, err)
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			err = l.While(ctx, func(ctx context.Context) error {
				_, err := l.NATS.RequestWithContext(ctx, subject, []byte("{}"))
				return err
			})
			if cancel(); !errors.Is(err, nats.ErrPermissionViolation) {
				t.Errorf("the %s sent to %s, and got %v", role, subject, err)
			}
			l.Close()
		}
	}
	worker, err := natsconn.Dialer(c.Remote(keys.Worker)).Dial(keys.Worker)
	bt.Must(t, err)
	defer worker.Close()
	pings, err := worker.NATS.SubscribeSync(wire.PingPrefix + "*")
	bt.Must(t, errors.Join(err, worker.NATS.Flush()))
	bt.Must(t, visit(t, c.Configs[0].Listen, c.Keys.Folder(keys.Provider)).NATS.PublishRequest(wire.PingPrefix+"a", nats.NewInbox(), nil))
	ping, err := pings.NextMsg(natsconn.RequestTimeout)
	bt.Must(t, err)
	answers, _, proxied := strings.Cut(ping.Reply, wire.ImportedInbox+".")
	if !proxied || answers == "" {
		t.Fatalf("a ping is answered at %s", ping.Reply)
	}
	// The proxy has the broker's rights, and must not lend them to whoever answers it.
	borrowed := answers + apiPrefix + "STREAM.DELETE." + wire.EventsStream
	if _, err := worker.NATS.Request(borrowed, nil, natsconn.RequestTimeout); !errors.Is(err, nats.ErrNoResponders) {
		t.Errorf("an answer for %s gave %v", borrowed, err)
	}
	for _, subject := range []string{sampleEvent, wire.InfoSubject(wire.ContentBucket, "a")} {
		if _, err := worker.JS.PublishMsg(t.Context(), &nats.Msg{Subject: subject, Header: nats.Header{"Nats-Rollup": {"all"}}}); err == nil {
			t.Errorf("a worker rolled up the stream of %s", subject)
		}
	}
}
