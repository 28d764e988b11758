package broker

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

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

// Several mistakes pass on one node, so these run on three. Each has a pool of its own.
func TestCluster(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, 0)
	t.Run("guests store nothing", func(t *testing.T) {
		own := *c
		own.t = t
		testGuestsStoreNothing(t, &own)
	})
	t.Run("while all nodes are up", func(t *testing.T) {
		for name, test := range map[string]func(*testing.T, *cluster, string){
			"spread": testHostsSpreadAndMove, "claims": testOneClaimWinsOnAnyNode, "takeover": testTakeover,
			"first-pull": testFirstPullArrives,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				own := *c
				own.t = t
				test(t, &own, name)
			})
		}
	})
	testJobOutlastsTheBroker(t, c)
}

func TestSingleBrokersFolderJoinsNoCluster(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, 0)
	c.stop(0)
	node := c.configs[0]
	node.ClusterListen, node.Peers = freeAddress(t), []string{freeAddress(t), freeAddress(t)}
	_, err := StartServer(node)
	expectError(t, err, "which a cluster would delete")
	c.start(0)
}

func inPool(pool string, r Request) Request {
	for i := range r.Recipients {
		r.Recipients[i].Target.Pool = pool
	}
	return r
}

func testHostsSpreadAndMove(t *testing.T, c *cluster, pool string) {
	var mu sync.Mutex
	done := map[string]int{}
	hold, holding := make(chan struct{}), make(chan *Queue, 1)
	work := func(d *Delivery) Ending {
		if d.Job.Target.Host == "slow" {
			holding <- d.queue
			<-hold
			return Ending{Err: d.Context().Err()}
		}
		mu.Lock()
		defer mu.Unlock()
		done[d.queue.worker]++
		return Ending{}
	}
	client, first := c.connect(), c.join(pool, work)
	slow := submit(t, client, inPool(pool, request(kinds.Ping{}, "slow")))
	<-holding
	members := []member{first, c.join(pool, work), c.join(pool, work)}
	eventually(t, "an even split", func() bool {
		return !slices.ContainsFunc(members, func(m member) bool { return m.Status().Partitions/2 != 10 && m.Status().Partitions != 22 })
	})
	runAll := func() {
		for result := range submit(t, client, inPool(pool, request(kinds.Ping{}, numbered(300)...))) {
			if result.Status != schemas.Unchanged {
				t.Fatalf("%s: %v", result.Target.Host, result.Failure)
			}
		}
	}
	runAll()
	for _, m := range members {
		if count := done[m.worker]; count < 70 || count > 130 {
			t.Errorf("one of three workers did %d of 300 jobs", count)
		}
	}

	var draining sync.WaitGroup
	draining.Go(first.drain)
	eventually(t, "the idle partitions handed over", func() bool { return first.Status().Partitions == 1 })
	close(hold)
	draining.Wait()
	if result := <-slow; result.Status != schemas.Unchanged || len(holding) > 0 {
		t.Errorf("the job under way did not end where it began: %v", result.Failure)
	}
	clear(done)
	if runAll(); len(done) != 2 || done[members[1].worker]+done[members[2].worker] != 300 {
		t.Errorf("after one left, the jobs went to %v", done)
	}
}

func testOneClaimWinsOnAnyNode(t *testing.T, c *cluster, pool string) {
	var links []*link
	for _, config := range c.configs {
		queue, err := Remote{URL: config.Listen, Keys: c.keys.Folder(keys.Worker)}.Join(t.Context(), Membership{Pool: pool})
		must(t, err)
		defer queue.Close()
		links = append(links, queue.link)
	}
	for round := range 30 {
		job := &schemas.Job{ID: fmt.Sprint(pool, round), Target: schemas.Target{Host: "web"}}
		var won atomic.Int32
		var racing sync.WaitGroup
		for _, l := range slices.Concat(links, links) {
			racing.Go(func() {
				if err := l.record(t.Context(), job, new(newEvent(job, schemas.Claimed, "")), true); err == nil {
					won.Add(1)
				} else if !errors.Is(err, errTaken) {
					t.Error(err)
				}
			})
		}
		if racing.Wait(); won.Load() != 1 {
			t.Errorf("%d claims won", won.Load())
		}
	}
}

func testTakeover(t *testing.T, c *cluster, pool string) {
	var claimed sync.WaitGroup
	claimed.Add(4)
	intent := func(d *Delivery, journal, found string) Intent {
		if _, err := d.Spec(decodeAs[kinds.Ping]); err != nil {
			t.Error(err)
		}
		if d.Job.Target.Host == "no-journal" {
			return Intent{Once: true}
		}
		return Intent{Once: d.Job.Target.Host == "command", Journal: journal, Due: true, Before: secretState{Path: found}, Drift: []schemas.Drift{schemas.Drift(found)}}
	}
	doomed := c.join(pool, func(d *Delivery) Ending {
		_, err := d.Claim(intent(d, "first", "old"))
		claimed.Done()
		<-d.Owned().Done()
		return Ending{Err: err}
	})
	results := submit(t, c.connect(), inPool(pool, request(kinds.Ping{}, "file", "command", "no-journal", "dead")))
	claimed.Wait()
	doomed.Close()
	c.join(pool, func(d *Delivery) Ending {
		if d.Job.Target.Host == "dead" {
			return Ending{Err: schemas.Failf(schemas.CodeUnreachable, "refused")}
		}
		journal, err := d.Claim(intent(d, "second", "new"))
		if err == nil && journal != "first" {
			t.Errorf("the successor was given the journal %q", journal)
		}
		return Ending{Before: secretState{Path: "new"}, Err: err}
	})
	for result := range results {
		switch result.Target.Host {
		case "no-journal":
			expectFailure(t, result.Failure, schemas.CodeUnknown, "not run twice")
		case "dead":
			expectFailure(t, result.Failure, schemas.CodeUnknown, "may have taken effect")
		default:
			var before, after secretState
			must(t, errors.Join(json.Unmarshal(result.Before, &before), json.Unmarshal(result.After, &after)))
			if result.Status != schemas.Changed || before.Path != "old" || after.Path != "new" || !slices.Equal(result.Drift, []schemas.Drift{"old"}) {
				t.Errorf("%s: %s from %q to %q, with drift %v", result.Target.Host, result.Status, before.Path, after.Path, result.Drift)
			}
		}
	}
}

func testJobOutlastsTheBroker(t *testing.T, c *cluster) {
	const size = 3*chunkSize + 1
	var runs atomic.Int32
	began, down := make(chan struct{}), make(chan struct{})
	c.join("", func(d *Delivery) Ending {
		if runs.Add(1) == 1 {
			close(began)
		}
		<-down
		var got bytes.Buffer
		err := copyAttachment(d, &got)
		want, _ := io.ReadAll(noise(size))
		return Ending{Changed: bytes.Equal(got.Bytes(), want), Err: err}
	})
	client, r := c.connect(), request(kinds.Ping{}, "web")
	var err error
	r.Attachment, err = client.Upload(t.Context(), noise(size))
	must(t, err)
	results := submit(t, client, r)
	<-began
	for i := range c.nodes {
		c.stop(i)
	}
	close(down)
	alone := c.configs[1]
	alone.ClusterListen, alone.Peers = "", nil
	_, err = StartServer(alone)
	expectError(t, err, "belongs to a node of a cluster")
	name := c.configs[0].Name
	c.configs[0].Name = ""
	if c.start(0); c.nodes[0].server.Name() != name {
		t.Errorf("%s came back as %s", name, c.nodes[0].server.Name())
	}
	c.start(2)
	if result := <-results; result.Status != schemas.Changed || runs.Load() != 1 {
		t.Errorf("after %d runs: %s, %v", runs.Load(), result.Status, result.Failure)
	}
	if result := <-submit(t, client, r); result.Status != schemas.Changed {
		t.Errorf("on two nodes of three: %s, %v", result.Status, result.Failure)
	}
}
