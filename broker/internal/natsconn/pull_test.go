package natsconn

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

func TestACopyIsBehindUnlessItIsKeepingUp(t *testing.T) {
	now := time.Now()
	for name, c := range map[string]struct {
		replica   jetstream.PeerInfo
		lastWrite time.Duration
		want      bool
	}{
		"current":                {jetstream.PeerInfo{Name: "a", Current: true}, time.Hour, false},
		"another node":           {jetstream.PeerInfo{Name: "b", Lag: 1000}, time.Hour, false},
		"close on a busy stream": {jetstream.PeerInfo{Name: "a", Lag: usualLag}, 0, false},
		"far on a busy stream":   {jetstream.PeerInfo{Name: "a", Lag: usualLag + 1}, 0, true},
		"lacks an old write":     {jetstream.PeerInfo{Name: "a", Lag: 1}, 2 * idleCheck, true},
	} {
		stream := &jetstream.StreamInfo{
			TimeStamp: now, State: jetstream.StreamState{LastTime: now.Add(-c.lastWrite)},
			Cluster: &jetstream.ClusterInfo{Replicas: []*jetstream.PeerInfo{&c.replica}},
		}
		if got := isBehind("a", stream); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
