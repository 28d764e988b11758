package history_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/broker/history"
	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/internal/datadir"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A site is a queue of either sort, with a worker on it.
type site struct {
	client *broker.Client
	log    *history.Log
	// dataDir is empty for a shared queue.
	dataDir string
	// rest ends what would keep a history from being pruned.
	rest func()
}

func newSite(t *testing.T, shared bool, work func(*broker.Delivery) broker.Ending) site {
	if shared {
		c := bt.NewCluster(t, 1, 0)
		c.Join("", work)
		log, err := history.Connect(t.Context(), c.Remote(keys.Broker))
		bt.Must(t, err)
		t.Cleanup(log.Close)
		return site{c.Connect(), log, "", func() { expectQueued(t, log, 0) }}
	}
	dataDir := bt.NewDataDir(t)
	e := bt.Open(t, dataDir)
	bt.Serve(t, e, work)
	log, err := history.Open(dataDir)
	bt.Must(t, err)
	t.Cleanup(log.Close)
	return site{e.Client(), log, dataDir, func() { bt.Must(t, e.Close()) }}
}

func onBoth(t *testing.T, test func(t *testing.T, shared bool)) {
	t.Parallel()
	for name, shared := range map[string]bool{"embedded": false, "shared": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, shared)
		})
	}
}

func expectQueued(t *testing.T, log *history.Log, want int) {
	t.Helper()
	bt.Eventually(t, "the number of queued jobs", func() bool {
		count := 0
		bt.Must(t, log.Queued(t.Context(), history.Filter{}, func(*schemas.Job) error { count++; return nil }))
		return count == want
	})
}

func read(t *testing.T, log *history.Log, filter history.Filter) (events []*schemas.Event) {
	t.Helper()
	bt.Must(t, log.Read(t.Context(), filter, func(event *schemas.Event) error { events = append(events, event); return nil }))
	return events
}

func stall(d *broker.Delivery) broker.Ending {
	if d.Job.Target.Host == "web0" {
		d.Await(schemas.Locking)
	}
	if d.Job.Target.Host != "quick" {
		<-d.Context().Done()
	}
	return broker.Ending{Err: d.Context().Err()}
}

func TestFollowAndCancel(t *testing.T) {
	onBoth(t, func(t *testing.T, shared bool) {
		s := newSite(t, shared, stall)
		<-bt.Submit(t, s.client, bt.Request(kinds.Ping{}, "quick"))
		results := bt.Submit(t, s.client, bt.Request(kinds.Ping{}, bt.Numbered(natsconn.Burst+10)...))
		expectQueued(t, s.log, natsconn.Burst+10)
		if workers, err := s.log.Workers(t.Context()); err != nil || len(workers) != 1 || workers[0].Running != natsconn.Burst+10 {
			t.Errorf("the workers are %+v, %v", workers, err)
		}

		var story []string
		var canceling sync.WaitGroup
		defer canceling.Wait()
		err := s.log.Follow(t.Context(), history.Filter{Host: "web0"}, func(entry history.Entry) error {
			switch {
			case entry.Job != nil:
				story = append(story, "queued")
			case entry.CaughtUp:
				story = append(story, "live")
			case entry.Event.Wait != nil:
				story = append(story, string(entry.Event.Wait.For))
			default:
				story = append(story, string(entry.Event.Outcome.Failure.Code))
				return io.ErrClosedPipe
			}
			if len(story) == 3 {
				canceling.Go(func() { _ = s.log.Cancel(t.Context(), history.Filter{Host: "web0"}, nil, func(*schemas.Job) {}) })
			}
			return nil
		})
		if slices.Sort(story); !errors.Is(err, io.ErrClosedPipe) || strings.Join(story, " ") != "canceled live lock queued" {
			t.Errorf("got %v, %v", story, err)
		}
		if result := <-results; result.Target.Host != "web0" {
			t.Errorf("the job of %s ended", result.Target.Host)
		}
		expectQueued(t, s.log, natsconn.Burst+9)
		canceled := 0
		bt.Must(t, s.log.Cancel(t.Context(), history.Filter{Run: broker.RunID()}, nil, func(*schemas.Job) { canceled++ }))
		if ended := read(t, s.log, bt.Only(schemas.Finished)); canceled != natsconn.Burst+9 || len(ended) != natsconn.Burst+11 || ended[0].Host != "quick" {
			t.Errorf("%d were canceled, and %d have ended", canceled, len(ended))
		}
		if later := read(t, s.log, history.Filter{Since: time.Now()}); len(later) > 0 {
			t.Errorf("%d events are from the future", len(later))
		}
	})
}

func TestReplayPruneAndMove(t *testing.T) {
	onBoth(t, func(t *testing.T, shared bool) {
		var last string
		s := newSite(t, shared, func(d *broker.Delivery) broker.Ending {
			err := bt.Claim[kinds.File](d, true)
			if err == nil {
				spec, _ := d.Spec(bt.DecodeAs[kinds.File])
				last = string(*spec.(kinds.File).Content)
			}
			return broker.Ending{Err: err}
		})
		run := func(r broker.Request) {
			if result := <-bt.Submit(t, s.client, r); result.Failure != nil {
				t.Fatal(result.Failure)
			}
		}
		old, kept := strings.Repeat("old", natsconn.ChunkSize), strings.Repeat("kept", natsconn.ChunkSize)
		run(bt.Request(kinds.File{Path: "/a", Content: new(field.Content(kept))}, "kept"))
		run(bt.Request(kinds.File{Path: "/a", Content: new(field.Content(old))}, "old"))
		claims := read(t, s.log, bt.Only(schemas.Claimed))
		box, err := s.log.Recall(t.Context(), claims[0].Claim.SealedSpec)
		bt.Must(t, err)
		replay := bt.Request(nil, "again")
		replay.Kept = &broker.Kept{Kind: "file", Key: "/a", Box: box}
		if run(replay); last != kept {
			t.Errorf("the replay had %.10s", last)
		}

		s.rest()
		if deleted, err := s.log.Prune(t.Context(), func(event *schemas.Event) bool { return event.Host == "old" }); deleted != 2 || err != nil {
			t.Errorf("pruned %d: %v", deleted, err)
		}
		_, err = s.log.Recall(t.Context(), claims[1].Claim.SealedSpec)
		bt.ExpectError(t, err, "no longer holds")

		var export bytes.Buffer
		_, err = s.log.Export(t.Context(), history.Filter{}, &export)
		bt.Must(t, err)
		other := newSite(t, !shared, bt.Succeed).log
		if shared {
			_, err = other.Import(t.Context(), bytes.NewReader(export.Bytes()[:bytes.LastIndexByte(export.Bytes(), '{')]))
			bt.ExpectError(t, err, "cut short")
		}
		saved := "\uFEFF" + strings.TrimSpace(strings.ReplaceAll(export.String(), "\n", "\r\n\r\n"))
		for _, want := range []int{4, 0} {
			if added, err := other.Import(t.Context(), strings.NewReader(saved)); added != want || err != nil {
				t.Errorf("imported %d, want %d: %v", added, want, err)
			}
		}
		bt.ExpectHosts(t, read(t, other, history.Filter{}), []string{"kept", "kept", "again", "again"})
		if moved, err := other.Recall(t.Context(), claims[0].Claim.SealedSpec); err != nil || !bytes.Equal(moved.Data, box.Data) {
			t.Errorf("the content did not move: %v", err)
		}
	})
}

func TestReadsExpireAndChangesStay(t *testing.T) {
	onBoth(t, func(t *testing.T, shared bool) {
		s := newSite(t, shared, func(d *broker.Delivery) broker.Ending {
			if d.Job.Target.Host == "drifted" {
				return broker.Ending{Drift: []schemas.Drift{"mode"}}
			}
			return broker.Ending{}
		})
		reads := bt.Request(kinds.Ping{}, append(bt.Numbered(10), "drifted")...)
		reads.Action = schemas.Observe
		for range bt.Submit(t, s.client, reads, bt.Request(kinds.Ping{}, "changed")) { //nolint:revive // Only their end matters.
		}
		// An embedded history is read from its provider the first time, and from the archive the second.
		for range 2 {
			var export bytes.Buffer
			_, err := s.log.Export(t.Context(), history.Filter{}, &export)
			bt.Must(t, err)
			lifetimes := map[time.Duration]int{}
			for text := range bytes.Lines(export.Bytes()) {
				var line struct {
					Event   *schemas.Event
					Expires time.Time
				}
				bt.Must(t, json.Unmarshal(text, &line))
				if line.Event != nil {
					lifetimes[max(0, line.Expires.Sub(line.Event.Time).Round(time.Hour))]++
				}
			}
			if lifetimes[wire.KeepQuiet] != 10 || lifetimes[wire.KeepFinding] != 1 || lifetimes[0] != 1 {
				t.Errorf("the lifetimes are %v", lifetimes)
			}
			s.rest()
		}
	})
}

func TestKeySelectsEventsAndJobs(t *testing.T) {
	onBoth(t, func(t *testing.T, shared bool) {
		s := newSite(t, shared, stall)
		results := bt.Submit(t, s.client, bt.Request(kinds.File{Path: "/a"}, "a"), bt.Request(kinds.File{Path: "/b"}, "b"))
		expectQueued(t, s.log, 2)
		for left, host := range []string{"a", "b"} {
			bt.Must(t, s.log.Cancel(t.Context(), history.Filter{Key: "/" + host}, nil, func(*schemas.Job) {}))
			<-results
			expectQueued(t, s.log, 1-left)
		}
		s.rest()
		bt.ExpectHosts(t, read(t, s.log, history.Filter{Key: "/b"}), []string{"b"})
	})
}

func TestFollowMissesAndRepeatsNothingAsProvidersComeAndGo(t *testing.T) {
	t.Parallel()
	dataDir, hosts := bt.NewDataDir(t), bt.Numbered(12)
	log, err := history.Create(dataDir)
	bt.Must(t, err)
	defer log.Close()
	var events []*schemas.Event
	var following sync.WaitGroup
	following.Go(func() {
		err = log.Follow(t.Context(), history.Filter{}, func(entry history.Entry) error {
			if entry.Event == nil {
				return nil
			}
			events = append(events, entry.Event)
			if entry.Event.Host == hosts[len(hosts)-1] {
				return io.ErrClosedPipe
			}
			return nil
		})
	})
	for i, host := range hosts {
		e, r := bt.Open(t, dataDir), bt.Request(kinds.Ping{}, host)
		if i%3 > 0 {
			r.Action = schemas.Observe // Its store is used again, unless the follower archives it first.
		}
		stop := bt.Serve(t, e, bt.Succeed)
		bt.Do(t, e, r)
		time.Sleep(time.Duration(i%2) * 150 * time.Millisecond) // Some runs last long enough to be read live.
		stop()
		bt.Must(t, e.Close())
	}
	following.Wait()
	bt.ExpectError(t, err, io.ErrClosedPipe.Error())
	// Runs that began and ended during one look can come in any order.
	slices.SortFunc(events, func(a, b *schemas.Event) int { return a.Time.Compare(b.Time) })
	bt.ExpectHosts(t, events, hosts)
}

func TestMirrorShowsQueuedJobsAndEvents(t *testing.T) {
	t.Parallel()
	s := newSite(t, false, stall)
	<-bt.Submit(t, s.client, bt.Request(kinds.Ping{}, "quick"))
	dataDir := s.dataDir
	bt.ExpectError(t, embedded.Mirror(t.Context(), dataDir, "0.0.0.0:0", nil), "not on loopback")

	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	defer serving.Wait()
	defer stop()
	ready := make(chan broker.Remote)
	serving.Go(func() {
		defer close(ready)
		_ = embedded.Mirror(ctx, dataDir, "127.0.0.1:0", func(url string, auditor keys.Folder) { ready <- broker.Remote{URL: url, Keys: auditor} })
	})
	mirrored, err := history.Connect(t.Context(), <-ready)
	bt.Must(t, err)
	defer mirrored.Close()
	bt.ExpectHosts(t, read(t, mirrored, history.Filter{}), []string{"quick"})
	results := bt.Submit(t, s.client, bt.Request(kinds.Ping{}, "slow"))
	expectQueued(t, mirrored, 1)
	bt.Must(t, s.log.Cancel(t.Context(), history.Filter{Host: "slow"}, nil, func(*schemas.Job) {}))
	<-results
	expectQueued(t, mirrored, 0)
	bt.Eventually(t, "the second outcome", func() bool { return len(read(t, mirrored, history.Filter{})) == 2 })
}

func TestWhatTheLogKeepsOfACommand(t *testing.T) {
	t.Parallel()
	const text = "program-MARKER --flag"
	dataDir := bt.NewDataDir(t)
	e := bt.Open(t, dataDir)
	bt.Serve(t, e, func(d *broker.Delivery) broker.Ending {
		err := bt.Claim[kinds.Command](d, false)
		d.Record(schemas.Stdout, []byte("printed-MARKER\xff"))
		return broker.Ending{Err: err}
	})
	for host, want := range map[string]struct {
		sensitive        *bool
		stored, readable bool
	}{"unset": {nil, false, true}, "false": {new(false), true, true}, "true": {new(true), false, false}} {
		bt.Do(t, e, bt.Request(kinds.Command{Command: text, Stdin: "input", Sensitive: want.sensitive}, host))
		log, err := history.Open(dataDir)
		bt.Must(t, err)
		t.Cleanup(log.Close)
		var export bytes.Buffer
		_, err = log.Export(t.Context(), history.Filter{Host: host}, &export)
		bt.Must(t, err)
		if strings.Contains(export.String(), "MARKER") != want.stored {
			t.Errorf("%s: the export has %s", host, &export)
		}
		if added, err := log.Import(t.Context(), &export); added != 0 || err != nil {
			t.Errorf("%s: its import added %d events (%v)", host, added, err)
		}

		events := bt.Events(t, dataDir, history.Filter{Host: host})
		claim, last := events[0].Claim, events[len(events)-1]
		key, err := datadir.Dir(dataDir).ReadKey()
		bt.Must(t, err)
		kept, err := key.Open(claim.SealedSpec.Data, claim.SealedSpec.Sender)
		bt.Must(t, err)
		for what, readable := range map[string]bool{
			"command":         bytes.Contains(claim.Spec, []byte(text)),
			"title":           last.Label() == "program-MARKER",
			"output":          events[1].Output != nil && events[1].Output.Text == "printed-MARKER\uFFFD",
			"spec for replay": bytes.Contains(kept, []byte(text)) && len(claim.WriteOnly) == 0,
		} {
			if readable != want.readable {
				t.Errorf("%s: with the key, the %s is readable: %v", host, what, readable)
			}
		}
		if bytes.Contains(claim.Spec, []byte("input")) {
			t.Errorf("%s: the history opens stdin: %s", host, claim.Spec)
		}
	}
}
