package broker

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/keys"
)

// The nats CLI pulls once, as soon as it has a consumer, and that expires before it would pull again.
func testFirstPullArrives(t *testing.T, c *cluster, _ string) {
	for i, config := range c.configs {
		// Several routes lose about one first pull in a thousand, which the requests below would seldom show.
		if routes := c.nodes[i].server.NumRoutes(); routes > len(c.nodes)-1 {
			t.Errorf("%s has %d routes, so what another node sends can arrive out of order", config.Name, routes)
		}
		reader, err := Remote{URL: config.Listen, Keys: c.keys.Folder(keys.Auditor)}.dial(keys.Auditor)
		must(t, err)
		defer reader.close()
		for range 5 {
			consumer, err := reader.js.CreateConsumer(t.Context(), eventsStream, jetstream.ConsumerConfig{
				AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, InactiveThreshold: time.Minute,
			})
			must(t, err)
			name := consumer.CachedInfo().Name
			if _, err := reader.conn.Request("$JS.API.CONSUMER.MSG.NEXT."+eventsStream+"."+name, []byte(`{"batch":1,"no_wait":true}`), patience); err != nil {
				t.Errorf("the first pull through %s: %v", config.Name, err)
			}
			must(t, reader.js.DeleteConsumer(t.Context(), eventsStream, name))
		}
	}
}
