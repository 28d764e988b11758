package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas/wait"
)

const (
	// heartbeatWait lets a leader hear from each sound node, which on an idle stream takes up to two heartbeats.
	heartbeatWait = 3 * time.Second
	// electionWait lets the others replace a leader that has just gone.
	electionWait = 20 * time.Second
)

// NodeState says how far a node's copies can be relied on.
type NodeState string

// The states.
const (
	NodeCurrent NodeState = "current"
	NodeBehind  NodeState = "behind"
	NodeOffline NodeState = "offline"
	// NodeSpare is a member that has been given no stream.
	NodeSpare NodeState = "spare"
)

// Node is one member of a queue.
type Node struct {
	Name  string    `json:"name"`
	State NodeState `json:"state"`
	// Streams counts those that it should have a copy of, and Current those whose copy is up to date.
	Streams int `json:"streams"`
	Current int `json:"current"`
}

// Status is the health of a queue.
type Status struct {
	Nodes []Node
	// Faults is empty if each node is up, and each stream has all its copies.
	Faults []string
}

// Inspect waits until a queue has no fault, or for the given time, and returns its status. It takes the broker's key.
func Inspect(ctx context.Context, r broker.Remote, within time.Duration) (Status, error) {
	deadline := time.Now().Add(within)
	conn, err := dialWithin(ctx, r, within)
	if err != nil {
		return Status{}, err
	}
	defer conn.Close()
	began := time.Now()
	led := began // since when everything has had a leader
	for last := (&survey{since: began}); ; wait.Sleep(ctx, natsconn.RetryDelay) {
		asked := time.Now() // A survey waits for a node that has just died, so what it reports is as old as its start.
		last = last.repeat(ctx, conn)
		if err := cmp.Or(ctx.Err(), context.Cause(conn.Alive)); err != nil {
			return Status{}, err
		}
		if last.leaderless && time.Since(began) < electionWait {
			led = time.Now()
		}
		if status := last.status(); len(status.Faults) == 0 || asked.Sub(led) > heartbeatWait && time.Now().After(deadline) {
			return status, nil
		}
	}
}

// dialWithin connects with the broker's key, and waits for that time while no broker answers.
func dialWithin(ctx context.Context, r broker.Remote, within time.Duration) (conn *natsconn.Conn, err error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	deadline := time.Now().Add(within)
	err = natsconn.Dialer(r).Await(ctx, keys.Broker, func(cause error) {
		if time.Now().After(deadline) {
			giveUp(fmt.Errorf("%w; a node also lets nobody in while most of its cluster is down", cause))
		}
	}, func(_ context.Context, opened *natsconn.Conn) error {
		conn = opened
		return nil
	})
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	return conn, nil
}

// A survey is one look at the queue.
type survey struct {
	// since is when the first began. What a leader knew of a node before then may be of a disk that is gone.
	since time.Time
	// lastSequences are the leaders' by stream. A copy must reach those of the survey before, which a busy one can.
	lastSequences, toReach map[string]uint64
	// members is nil if the queue has no steward.
	members map[string]member

	nodes      map[string]*Node
	faults     []string
	leaderless bool
}

func (s *survey) repeat(ctx context.Context, conn *natsconn.Conn) *survey {
	next := &survey{since: s.since, lastSequences: map[string]uint64{}, toReach: s.lastSequences, nodes: map[string]*Node{}}
	err := conn.Attempt(ctx, natsconn.FirstTimeout, func(ctx context.Context) error { return next.gather(ctx, conn) })
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		next.faultf("the queue lacks a stream, and takes no job; run tfsystem queue restore or, for an empty queue, tfsystem setup")
	} else if err != nil {
		next.leaderless = true
		next.faultf("JetStream does not answer; check that most nodes are up (%v)", err)
	}
	return next
}

func (s *survey) gather(ctx context.Context, conn *natsconn.Conn) error {
	members, err := askForMembers(ctx, conn, wire.MembersSubject, "")
	if err == nil {
		s.members = map[string]member{}
	} else if !errors.Is(err, errNoSteward) {
		return err
	}
	for _, m := range members {
		s.members[m.Name] = m
		s.node(m.Name, !m.Offline)
	}
	for _, config := range (Layout{}).Streams() {
		stream, err := conn.JS.Stream(ctx, config.Name)
		if err != nil {
			return err
		}
		s.addStream(stream.CachedInfo(), conn.NATS.ConnectedServerName())
	}
	return nil
}

// hasStored asks more than a leader does, which calls a node current once it has sent it all of a stream.
func (s *survey) hasStored(node, stream string) bool {
	want, known := s.toReach[stream]
	return s.members == nil || known && s.members[node].Stored[stream] >= want
}

func (s *survey) addStream(info *jetstream.StreamInfo, server string) {
	name, cluster := info.Config.Name, cmp.Or(info.Cluster, &jetstream.ClusterInfo{Leader: server})
	s.lastSequences[name] = info.State.LastSeq
	copies := len(cluster.Replicas)
	if cluster.Leader == "" {
		s.leaderless = true
		s.faultf("%s has no leader; check that most nodes are up", name)
	} else {
		s.node(cluster.Leader, true).addCopy(true)
		copies++
	}
	for _, peer := range cluster.Replicas {
		heard := !peer.Offline && isRecent(peer.Active, time.Since(s.since))
		s.node(nameOf(peer.Name, peer.Peer), heard).addCopy(heard && peer.Current && !peer.Pending && s.hasStored(peer.Name, name))
	}
	if copies < info.Config.Replicas {
		s.faultf("%s has %d of its %d copies; add a node", name, copies, info.Config.Replicas)
	} else if cluster.Desired != nil {
		s.faultf("%s is moving to other nodes", name)
	}
}

// isRecent judges how long ago a leader heard from a node, where 0 is never. NATS takes minutes to call a killed one offline.
func isRecent(silence, within time.Duration) bool { return silence > 0 && silence < within }

// node returns one that is offline unless someone has heard from it.
func (s *survey) node(name string, heard bool) *Node {
	if s.nodes[name] == nil {
		s.nodes[name] = &Node{Name: name, State: NodeOffline}
	}
	if heard {
		s.nodes[name].State = NodeSpare
	}
	return s.nodes[name]
}

func (n *Node) addCopy(current bool) {
	n.Streams++
	if current {
		n.Current++
	}
}

func (s *survey) faultf(format string, args ...any) {
	s.faults = append(s.faults, fmt.Sprintf(format, args...))
}

func (s *survey) status() (status Status) {
	for _, name := range slices.Sorted(maps.Keys(s.nodes)) {
		node := s.nodes[name]
		switch {
		case node.State == NodeOffline:
			s.faultf("%s is offline; start it, or its replacement with --name %[1]s, or add a node and run tfsystem queue remove-node %[1]s", name)
		case node.Current < node.Streams:
			node.State = NodeBehind
			s.faultf("%s has not caught up", name)
		case node.Streams > 0:
			node.State = NodeCurrent
		}
		status.Nodes = append(status.Nodes, *node)
	}
	status.Faults = s.faults
	return status
}
