package server_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/goleak"

	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestCluster(t *testing.T) {
	t.Parallel()
	c := bt.NewCluster(t, 3, 0)
	testGuestsStoreNothing(t, c)
	testFirstPullArrives(t, c)
	testOnlyALostNodeIsRemoved(t, c)
	testReadDoesNotEndBeforeTheLeadersCopy(t, c)
	testFullDisk(t, c)
	c.Stop(0)
	c.Stop(1)
	alone := c.Configs[1]
	alone.ClusterListen, alone.Peers = "", nil
	_, err := server.Start(alone)
	bt.ExpectError(t, err, "belongs to a node of a cluster")
	name := c.Configs[0].Name
	c.Configs[0].Name = ""
	if c.Start(0); c.Nodes[0].Node().NATS.Name() != name {
		t.Errorf("%s came back as %s", name, c.Nodes[0].Node().NATS.Name())
	}

	// Release 0.1.0 wrote no name.
	bt.Must(t, os.Remove(filepath.Join(alone.Dir, "name")))
	_, err = server.Start(alone)
	bt.ExpectError(t, err, "belongs to a node of a cluster")
	c.Start(1)
	for _, node := range c.Nodes {
		bt.Eventually(t, "a ready node", func() bool { return node.Ready(t.Context()) == nil })
	}
}

func TestSingleBrokersFolderJoinsNoCluster(t *testing.T) {
	t.Parallel()
	c := bt.NewCluster(t, 1, 0)
	c.Stop(0)
	node := c.Configs[0]
	node.ClusterListen, node.Peers = bt.FreeAddress(), []string{bt.FreeAddress(), bt.FreeAddress()}
	_, err := server.Start(node)
	bt.ExpectError(t, err, "which a cluster would delete")
	c.Start(0)
}

func TestBrokerThatCannotWriteSaysSo(t *testing.T) {
	t.Parallel()
	node := bt.NewCluster(t, 1, 0).Nodes[0]
	bt.Must(t, node.Node().NATS.ShutdownJetStream()) // As NATS does when the disk is full.
	<-node.Context().Done()
	bt.ExpectError(t, context.Cause(node.Context()), "check the space and permissions of")
}

// The nats CLI pulls once, as soon as it has a consumer, and that expires before it would pull again.
func testFirstPullArrives(t *testing.T, c *bt.Cluster) {
	for i, config := range c.Configs {
		// Several routes lose about one first pull in a thousand, which the requests below would seldom show.
		if routes := c.Nodes[i].Node().NATS.NumRoutes(); routes > len(c.Nodes)-1 {
			t.Errorf("%s has %d routes, so what another node sends can arrive out of order", config.Name, routes)
		}
		reader, err := natsconn.Dialer{URL: config.Listen, Keys: c.Keys.Folder(keys.Auditor)}.Dial(keys.Auditor)
		bt.Must(t, err)
		defer reader.Close()
		for range 5 {
			consumer, err := reader.JS.CreateConsumer(t.Context(), wire.EventsStream, jetstream.ConsumerConfig{
				AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, InactiveThreshold: time.Minute,
			})
			bt.Must(t, err)
			name := consumer.CachedInfo().Name
			if _, err := reader.NATS.Request("$JS.API.CONSUMER.MSG.NEXT."+wire.EventsStream+"."+name, []byte(`{"batch":1,"no_wait":true}`), natsconn.RequestTimeout); err != nil {
				t.Errorf("the first pull through %s: %v", config.Name, err)
			}
			bt.Must(t, reader.JS.DeleteConsumer(t.Context(), wire.EventsStream, name))
		}
	}
}
