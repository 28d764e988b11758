package server_test

import (
	"context"
	"testing"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
)

// Two nodes that have lost their disks must not take themselves for the whole cluster.
func TestEmptyNodeCountsItselfBesideItsPeers(t *testing.T) {
	t.Parallel()
	set := keys.Set(t.TempDir())
	bt.Must(t, set.Create(true))
	node, err := server.Start(server.Config{
		Dir: t.TempDir(), Keys: set, Listen: bt.FreeAddress(), ClusterListen: bt.FreeAddress(), Peers: []string{bt.FreeAddress(), bt.FreeAddress()},
	})
	bt.Must(t, err)
	defer node.Close()
	info, err := node.Node().NATS.Jsz(&natsd.JSzOptions{})
	bt.Must(t, err)
	if info.Meta.Size != 3 {
		t.Errorf("the node expects a cluster of %d", info.Meta.Size)
	}
}

// A consumer with another filter stands for one on a node that has not yet copied the stream.
func testReadDoesNotEndBeforeTheLeadersCopy(t *testing.T, c *bt.Cluster) {
	conn, err := natsconn.Dialer(c.Remote(keys.Broker)).Dial(keys.Broker)
	bt.Must(t, err)
	defer conn.Close()
	conn.Events, err = conn.Stream(t.Context(), wire.EventsStream)
	bt.Must(t, err)
	const stored = wire.EventsPrefix + "web.wait.run.session.job"
	bt.Must(t, conn.Publish(t.Context(), natsconn.NewMessage(stored, nil)))
	for _, since := range []*time.Time{nil, new(time.Now().Add(-time.Hour))} {
		feed := natsconn.EventFeed{Conn: conn, Subjects: []string{wire.EventsPrefix + "none.>"}, Next: 1, Since: since}
		bt.Must(t, feed.Open(t.Context()))
		feed.Subjects, feed.AtEnd = []string{stored}, func() { t.Error("the read has ended without the event") }
		ctx, cancel := context.WithTimeout(t.Context(), natsconn.RetryDelay)
		_ = feed.Follow(ctx, func(jetstream.Msg, *jetstream.MsgMetadata) {})
		cancel()
	}
}

func testOnlyALostNodeIsRemoved(t *testing.T, c *bt.Cluster) {
	operator := c.Remote(keys.Broker)
	bt.ExpectError(t, server.RemoveNode(t.Context(), operator, "node1"), "node1 is running")
	bt.ExpectError(t, server.RemoveNode(t.Context(), operator, "node"), "the cluster has node0, node1, node2")
	for _, role := range []keys.Role{keys.Provider, keys.Worker, keys.Auditor} {
		bt.ExpectError(t, server.RemoveNode(t.Context(), c.Remote(role), "node1"), "use the broker's keys")
	}
}
