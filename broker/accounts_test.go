package broker

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
)

const (
	sampleJob   = jobsPrefix + "default.1.web"
	sampleEvent = eventsPrefix + "web.outcome.a.b.c"
)

// TestCluster does the same on three nodes.
func TestGuestsStoreNothing(t *testing.T) {
	t.Parallel()
	t.Run("one broker", func(t *testing.T) {
		t.Parallel()
		testGuestsStoreNothing(t, newCluster(t, 1, 0))
	})
	t.Run("embedded and served", func(t *testing.T) {
		t.Parallel()
		dataDir := newDataDir(t)
		e, set := open(t, dataDir), embeddedKeys(dataDir)
		addSamples(t, e.queue.link)
		url := e.queue.link.owner.url()
		for _, role := range guests {
			tryToStore(t, visit(t, url, set.Folder(role)), role)
			expectTameConsumers(t, visit(t, url, set.Folder(role)))
		}

		ctx, stop := context.WithCancel(t.Context())
		var serving sync.WaitGroup
		defer serving.Wait()
		defer stop()
		served := make(chan string, 1)
		serving.Go(func() {
			defer close(served)
			if err := Mirror(ctx, dataDir, "127.0.0.1:0", func(url string, _ keys.Folder) { served <- url }); !errors.Is(err, context.Canceled) {
				t.Error(err)
			}
		})
		if url = <-served; url != "" {
			tryToStore(t, visit(t, url, set.Folder(keys.Auditor)), keys.Auditor)
			expectTameConsumers(t, visit(t, url, set.Folder(keys.Auditor)))
		}
	})
	t.Run("a stock server", func(t *testing.T) {
		t.Parallel()
		set := keys.Set(filepath.Join(t.TempDir(), "keys"))
		must(t, set.Create(false))
		config, err := AccountsConfig(set.Folder(keys.Broker), "MINE")
		must(t, err)
		options := &server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, NoSigs: true, JetStream: true, StoreDir: t.TempDir()}
		must(t, options.ProcessConfigString("accounts {\n"+config+"}"))
		stock, err := server.NewServer(options)
		must(t, err)
		stock.Start()
		defer stock.WaitForShutdown()
		defer stock.Shutdown()
		owner := visit(t, stock.ClientURL(), set.Folder(keys.Broker))
		must(t, owner.lay(t.Context(), Layout{Replicas: 1, MaxJobs: DefaultMaxJobs}))
		addSamples(t, owner)
		for _, role := range guests {
			tryToStore(t, visit(t, stock.ClientURL(), set.Folder(role)), role)
		}
	})
}

func testGuestsStoreNothing(t *testing.T, c *cluster) {
	addSamples(t, c.nodes[0].link)
	for _, config := range c.configs {
		for _, role := range guests {
			tryToStore(t, visit(t, config.Listen, c.keys.Folder(role)), role)
			expectTameConsumers(t, visit(t, config.Listen, c.keys.Folder(role)))
		}
	}

	// A consumer's name is all that it takes to pull from it or delete it.
	auditor := visit(t, c.configs[0].Listen, c.keys.Folder(keys.Auditor))
	overheard, err := auditor.conn.SubscribeSync(clientInbox + ".>")
	must(t, errors.Join(err, auditor.conn.Flush()))
	c.connect().Close()
	must(t, auditor.conn.Flush())
	if count, _, _ := overheard.Pending(); count > 0 {
		t.Errorf("an auditor overheard %d answers to a provider", count)
	}
}

// visit logs in as any NATS client would.
func visit(t *testing.T, url string, folder keys.Folder) *link {
	login, err := nats.NkeyOptionFromSeed(folder.UserFile())
	must(t, err)
	conn, err := nats.Connect(url, login, nats.NoReconnect(), nats.Timeout(patience), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	must(t, err)
	l, err := newLink(conn, true)
	must(t, err)
	t.Cleanup(l.close)
	return l
}

// addSamples stores something to read. The job is for a pool that no test serves.
func addSamples(t *testing.T, l *link) {
	job := &schemas.Job{ID: "sample", Target: schemas.Target{Host: "web", Pool: "unserved"}}
	must(t, l.record(t.Context(), job, new(newEvent(job, schemas.Claimed, "")), true))
	must(t, l.publish(t.Context(), newMessage(jobSubject(job.Target), []byte("{}"))))
}

// tryToStore names the subjects of the streams wherever NATS lets a client say where an answer goes.
func tryToStore(t *testing.T, guest *link, role keys.Role) {
	t.Helper()
	targets := []string{sampleEvent, poolsPrefix + "default.owners", guest.content.infoSubject("a")}
	if role == keys.Auditor {
		targets = append(targets, sampleJob, guest.transit.infoSubject("a"))
	}
	before := lastSequences(t, guest)
	consumer, err := guest.js.CreateConsumer(t.Context(), eventsStream, jetstream.ConsumerConfig{Name: newID(), InactiveThreshold: time.Minute})
	must(t, err)
	name := eventsStream + "." + consumer.CachedInfo().Name
	requests := map[string]string{
		apiPrefix + "INFO":                            "",
		apiPrefix + "STREAM.INFO." + jobsStream:       "",
		apiPrefix + "STREAM.MSG.GET." + eventsStream:  `{"seq":1}`,
		apiPrefix + "DIRECT.GET." + jobsStream:        `{"seq":1,"next_by_subj":">","batch":2}`,
		apiPrefix + "CONSUMER.CREATE." + eventsStream: "{}",
		apiPrefix + "CONSUMER.INFO." + name:           "",
		apiPrefix + "CONSUMER.MSG.NEXT." + name:       `{"batch":1,"no_wait":true}`,
		"$JS.ACK." + name + ".1.1.1.1.0":              "+ACK",
	}
	for _, target := range targets {
		// A push consumer waits for a subscriber. Most of these are refused, and so are some of the consumers.
		_, err := guest.conn.SubscribeSync(target)
		must(t, err)
		_, _ = guest.js.CreatePushConsumer(t.Context(), eventsStream, jetstream.ConsumerConfig{DeliverSubject: target})
		must(t, guest.conn.PublishMsg(&nats.Msg{Subject: apiPrefix + "INFO", Header: nats.Header{server.MsgTraceDest: {target}}}))
		for subject, body := range requests {
			must(t, guest.conn.PublishRequest(subject, target, []byte(body)))
		}
	}
	// Each is answered, and so the earlier ones have been.
	for subject, body := range requests {
		if _, err := guest.conn.Request(subject, []byte(body), patience); err != nil {
			t.Errorf("the %s asked %s: %v", role, subject, err)
		}
	}
	if after := lastSequences(t, guest); !maps.Equal(before, after) {
		t.Errorf("the %s took the streams from %v to %v", role, before, after)
	}
}

func lastSequences(t *testing.T, l *link) map[string]uint64 {
	last, streams := map[string]uint64{}, l.js.ListStreams(t.Context())
	for info := range streams.Info() {
		last[info.Config.Name] = info.State.LastSeq
	}
	if must(t, streams.Err()); last[eventsStream] == 0 {
		t.Fatalf("the streams are %v", last)
	}
	return last
}

func expectTameConsumers(t *testing.T, guest *link) {
	t.Helper()
	// A server that restarts would begin to deliver this one.
	_, err := guest.js.CreatePushConsumer(t.Context(), eventsStream, jetstream.ConsumerConfig{DeliverSubject: sampleJob, InactiveThreshold: forever})
	expectError(t, err, "only read with a pull consumer")

	config := jetstream.ConsumerConfig{Durable: newID()}
	consumer, err := guest.js.CreateConsumer(t.Context(), eventsStream, config)
	must(t, err)
	if made := consumer.CachedInfo().Config; !made.MemoryStorage || made.InactiveThreshold != maxIdle {
		t.Errorf("a consumer would stay: %+v", made)
	}
	config.Description = "changed"
	if _, err := guest.js.UpdateConsumer(t.Context(), eventsStream, config); !errors.Is(err, jetstream.ErrConsumerExists) {
		t.Errorf("changing a consumer gave %v", err)
	}
}
