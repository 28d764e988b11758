package broker_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"terraform.local/tfsystem/broker"
	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Several mistakes pass on one node, so these run on three. Each has a pool of its own.
func TestCluster(t *testing.T) {
	t.Parallel()
	c := bt.NewCluster(t, 3, 0)
	t.Run("while all nodes are up", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T, *bt.Cluster, string){
			"spread": testHostsSpreadAndMove, "claims": testOneClaimWinsOnAnyNode, "takeover": testTakeover,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				own := *c
				own.T = t
				test(t, &own, name)
			})
		}
	})
	testJobOutlastsTheBroker(t, c)
}

func testHostsSpreadAndMove(t *testing.T, c *bt.Cluster, pool string) {
	var mu sync.Mutex
	done := map[string]int{}
	hold, holding := make(chan struct{}), make(chan string, 1)
	work := func(d *broker.Delivery) broker.Ending {
		if d.Job.Target.Host == "slow" {
			holding <- d.Worker()
			<-hold
			return broker.Ending{Err: d.Context().Err()}
		}
		mu.Lock()
		defer mu.Unlock()
		done[d.Worker()]++
		return broker.Ending{}
	}
	client, first := c.Connect(), c.Join(pool, work)
	slow := bt.Submit(t, client, bt.InPool(pool, bt.Request(kinds.Ping{}, "slow")))
	<-holding
	members := []bt.Member{first, c.Join(pool, work), c.Join(pool, work)}
	bt.Eventually(t, "an even split", func() bool {
		return !slices.ContainsFunc(members, func(m bt.Member) bool { return m.Status().Partitions/2 != 10 && m.Status().Partitions != 22 })
	})
	runAll := func() {
		for result := range bt.Submit(t, client, bt.InPool(pool, bt.Request(kinds.Ping{}, bt.Numbered(300)...))) {
			if result.Status != schemas.Unchanged {
				t.Fatalf("%s: %v", result.Target.Host, result.Failure)
			}
		}
	}
	runAll()
	for _, m := range members {
		if count := done[m.Status().ID]; count < 70 || count > 130 {
			t.Errorf("one of three workers did %d of 300 jobs", count)
		}
	}

	var draining sync.WaitGroup
	draining.Go(first.Drain)
	bt.Eventually(t, "the idle partitions handed over", func() bool { return first.Status().Partitions == 1 })
	close(hold)
	draining.Wait()
	if result := <-slow; result.Status != schemas.Unchanged || len(holding) > 0 {
		t.Errorf("the job under way did not end where it began: %v", result.Failure)
	}
	clear(done)
	if runAll(); len(done) != 2 || done[members[1].Status().ID]+done[members[2].Status().ID] != 300 {
		t.Errorf("after one left, the jobs went to %v", done)
	}
}

func testOneClaimWinsOnAnyNode(t *testing.T, c *bt.Cluster, pool string) {
	var conns []*natsconn.Conn
	for _, config := range c.Configs {
		queue, err := broker.Remote{URL: config.Listen, Keys: c.Keys.Folder(keys.Worker)}.Join(t.Context(), broker.Membership{Pool: pool})
		bt.Must(t, err)
		defer queue.Close()
		conns = append(conns, queue.Conn())
	}
	for round := range 30 {
		job := &schemas.Job{ID: fmt.Sprint(pool, round), Target: schemas.Target{Host: "web"}}
		var won atomic.Int32
		var racing sync.WaitGroup
		for _, l := range slices.Concat(conns, conns) {
			racing.Go(func() {
				if err := l.Record(t.Context(), job, new(wire.NewEvent(job, schemas.Claimed, "")), true); err == nil {
					won.Add(1)
				} else if !errors.Is(err, natsconn.ErrConflict) {
					t.Error(err)
				}
			})
		}
		if racing.Wait(); won.Load() != 1 {
			t.Errorf("%d claims won", won.Load())
		}
	}
}

func testTakeover(t *testing.T, c *bt.Cluster, pool string) {
	var claimed sync.WaitGroup
	claimed.Add(4)
	intent := func(d *broker.Delivery, journal, found string) broker.Intent {
		if _, err := d.Spec(bt.DecodeAs[kinds.Ping]); err != nil {
			t.Error(err)
		}
		if d.Job.Target.Host == "no-journal" {
			return broker.Intent{Once: true}
		}
		return broker.Intent{Once: d.Job.Target.Host == "command", Journal: journal, Due: true, Before: bt.SecretState{Path: found}, Drift: []schemas.Drift{schemas.Drift(found)}}
	}
	doomed := c.Join(pool, func(d *broker.Delivery) broker.Ending {
		_, err := d.Claim(intent(d, "first", "old"))
		claimed.Done()
		<-d.Owned().Done()
		return broker.Ending{Err: err}
	})
	results := bt.Submit(t, c.Connect(), bt.InPool(pool, bt.Request(kinds.Ping{}, "file", "command", "no-journal", "dead")))
	claimed.Wait()
	doomed.Close()
	c.Join(pool, func(d *broker.Delivery) broker.Ending {
		if d.Job.Target.Host == "dead" {
			return broker.Ending{Err: schemas.Failf(schemas.CodeUnreachable, "refused")}
		}
		journal, err := d.Claim(intent(d, "second", "new"))
		if err == nil && journal != "first" {
			t.Errorf("the successor was given the journal %q", journal)
		}
		return broker.Ending{Before: bt.SecretState{Path: "new"}, Err: err}
	})
	for result := range results {
		switch result.Target.Host {
		case "no-journal":
			bt.ExpectFailure(t, result.Failure, schemas.CodeUnknown, "not run twice")
		case "dead":
			bt.ExpectFailure(t, result.Failure, schemas.CodeUnknown, "may have taken effect")
		default:
			var before, after bt.SecretState
			bt.Must(t, errors.Join(json.Unmarshal(result.Before, &before), json.Unmarshal(result.After, &after)))
			if result.Status != schemas.Changed || before.Path != "old" || after.Path != "new" || !slices.Equal(result.Drift, []schemas.Drift{"old"}) {
				t.Errorf("%s: %s from %q to %q, with drift %v", result.Target.Host, result.Status, before.Path, after.Path, result.Drift)
			}
		}
	}
}

func testJobOutlastsTheBroker(t *testing.T, c *bt.Cluster) {
	const size = 3*natsconn.ChunkSize + 1
	var runs atomic.Int32
	began, down := make(chan struct{}), make(chan struct{})
	c.Join("", func(d *broker.Delivery) broker.Ending {
		if runs.Add(1) == 1 {
			close(began)
		}
		<-down
		var got bytes.Buffer
		err := bt.CopyAttachment(d, &got)
		want, _ := io.ReadAll(bt.Noise(size))
		return broker.Ending{Changed: bytes.Equal(got.Bytes(), want), Err: err}
	})
	client, r := c.Connect(), bt.Request(kinds.Ping{}, "web")
	var err error
	r.Attachment, err = client.Upload(t.Context(), bt.Noise(size))
	bt.Must(t, err)
	results := bt.Submit(t, client, r)
	<-began
	for i := range c.Nodes {
		c.Stop(i)
	}
	close(down)
	c.Start(0)
	c.Start(2)
	if result := <-results; result.Status != schemas.Changed || runs.Load() != 1 {
		t.Errorf("after %d runs: %s, %v", runs.Load(), result.Status, result.Failure)
	}
	if result := <-bt.Submit(t, client, r); result.Status != schemas.Changed {
		t.Errorf("on two nodes of three: %s, %v", result.Status, result.Failure)
	}
}
