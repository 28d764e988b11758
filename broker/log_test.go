package broker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// A site is a queue of either sort, with a worker on it.
type site struct {
	client *Client
	log    *Log
	// rest ends what would keep a history from being pruned.
	rest func()
}

func newSite(t *testing.T, shared bool, work func(*Delivery) Ending) site {
	if shared {
		c := newCluster(t, 1, 0)
		c.join("", work)
		log, err := c.remote(keys.Broker).OpenLog(t.Context())
		must(t, err)
		t.Cleanup(log.Close)
		return site{c.connect(), log, func() { expectQueued(t, log, 0) }}
	}
	dataDir := newDataDir(t)
	e := open(t, dataDir)
	serve(t, e, work)
	log, err := OpenLog(dataDir)
	must(t, err)
	t.Cleanup(log.Close)
	return site{e.Client(), log, func() { must(t, e.Close()) }}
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

func expectQueued(t *testing.T, log *Log, want int) {
	t.Helper()
	eventually(t, "the number of queued jobs", func() bool {
		count := 0
		must(t, log.Queued(t.Context(), Filter{}, func(*schemas.Job) error { count++; return nil }))
		return count == want
	})
}

func read(t *testing.T, log *Log, filter Filter) (events []*schemas.Event) {
	t.Helper()
	must(t, log.Read(t.Context(), filter, func(event *schemas.Event) error { events = append(events, event); return nil }))
	return events
}

func stall(d *Delivery) Ending {
	if d.Job.Target.Host == "web0" {
		d.Await(schemas.Locking)
	}
	if d.Job.Target.Host != "quick" {
		<-d.Context().Done()
	}
	return Ending{Err: d.Context().Err()}
}

func TestFollowAndCancel(t *testing.T) {
	onBoth(t, func(t *testing.T, shared bool) {
		s := newSite(t, shared, stall)
		<-submit(t, s.client, request(kinds.Ping{}, "quick"))
		results := submit(t, s.client, request(kinds.Ping{}, numbered(burst+10)...))
		expectQueued(t, s.log, burst+10)
		if workers, err := s.log.Workers(t.Context()); err != nil || len(workers) != 1 || workers[0].Running != burst+10 {
			t.Errorf("the workers are %+v, %v", workers, err)
		}

		var story []string
		var canceling sync.WaitGroup
		defer canceling.Wait()
		err := s.log.Follow(t.Context(), Filter{Host: "web0"}, func(entry Entry) error {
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
				canceling.Go(func() { _ = s.log.Cancel(t.Context(), Filter{Host: "web0"}, func(*schemas.Job) {}) })
			}
			return nil
		})
		if slices.Sort(story); !errors.Is(err, io.ErrClosedPipe) || strings.Join(story, " ") != "canceled live lock queued" {
			t.Errorf("got %v, %v", story, err)
		}
		if result := <-results; result.Target.Host != "web0" {
			t.Errorf("the job of %s ended", result.Target.Host)
		}
		expectQueued(t, s.log, burst+9)
		canceled := 0
		must(t, s.log.Cancel(t.Context(), Filter{Run: s.client.run.ID}, func(*schemas.Job) { canceled++ }))
		if ended := read(t, s.log, only(schemas.Finished)); canceled != burst+9 || len(ended) != burst+11 || ended[0].Host != "quick" {
			t.Errorf("%d were canceled, and %d have ended", canceled, len(ended))
		}
		if later := read(t, s.log, Filter{Since: time.Now()}); len(later) > 0 {
			t.Errorf("%d events are from the future", len(later))
		}
	})
}

func TestReplayPruneAndMove(t *testing.T) {
	onBoth(t, func(t *testing.T, shared bool) {
		var last string
		s := newSite(t, shared, func(d *Delivery) Ending {
			err := claim[kinds.File](d, true)
			if err == nil {
				last = string(*d.opened.spec.(kinds.File).Content)
			}
			return Ending{Err: err}
		})
		run := func(r Request) {
			if result := <-submit(t, s.client, r); result.Failure != nil {
				t.Fatal(result.Failure)
			}
		}
		old, kept := strings.Repeat("old", chunkSize), strings.Repeat("kept", chunkSize)
		run(request(kinds.File{Path: "/a", Content: new(field.Content(kept))}, "kept"))
		run(request(kinds.File{Path: "/a", Content: new(field.Content(old))}, "old"))
		claims := read(t, s.log, only(schemas.Claimed))
		box, err := s.log.Recall(t.Context(), claims[0].Claim.SealedSpec)
		must(t, err)
		replay := request(nil, "again")
		replay.Kept = &Kept{Kind: "file", Key: "/a", Box: box}
		if run(replay); last != kept {
			t.Errorf("the replay had %.10s", last)
		}

		s.rest()
		if deleted, err := s.log.Prune(t.Context(), func(event *schemas.Event) bool { return event.Host == "old" }); deleted != 2 || err != nil {
			t.Errorf("pruned %d: %v", deleted, err)
		}
		_, err = s.log.Recall(t.Context(), claims[1].Claim.SealedSpec)
		expectError(t, err, "no longer holds")

		var export bytes.Buffer
		_, err = s.log.Export(t.Context(), Filter{}, &export)
		must(t, err)
		other := newSite(t, !shared, succeed).log
		if shared {
			_, err = other.Import(t.Context(), bytes.NewReader(export.Bytes()[:bytes.LastIndexByte(export.Bytes(), '{')]))
			expectError(t, err, "cut short")
		}
		saved := "\uFEFF" + strings.TrimSpace(strings.ReplaceAll(export.String(), "\n", "\r\n\r\n"))
		for _, want := range []int{4, 0} {
			if added, err := other.Import(t.Context(), strings.NewReader(saved)); added != want || err != nil {
				t.Errorf("imported %d, want %d: %v", added, want, err)
			}
		}
		expectHosts(t, read(t, other, Filter{}), []string{"kept", "kept", "again", "again"})
		if moved, err := other.Recall(t.Context(), claims[0].Claim.SealedSpec); err != nil || !bytes.Equal(moved.Data, box.Data) {
			t.Errorf("the content did not move: %v", err)
		}
	})
}

func TestReadsExpireAndChangesStay(t *testing.T) {
	onBoth(t, func(t *testing.T, shared bool) {
		s := newSite(t, shared, func(d *Delivery) Ending {
			if d.Job.Target.Host == "drifted" {
				return Ending{Drift: []schemas.Drift{"mode"}}
			}
			return Ending{}
		})
		reads := request(kinds.Ping{}, append(numbered(10), "drifted")...)
		reads.Action = schemas.Observe
		for range submit(t, s.client, reads, request(kinds.Ping{}, "changed")) { //nolint:revive // Only their end matters.
		}
		lifetimes := map[time.Duration]int{}
		must(t, s.log.entries(t.Context(), Filter{}, func(entry Entry) error {
			lifetimes[max(0, entry.expires.Sub(entry.Event.Time).Round(time.Hour))]++
			return nil
		}, nil))
		if lifetimes[keepQuiet] != 10 || lifetimes[keepFinding] != 1 || lifetimes[0] != 1 {
			t.Errorf("the lifetimes are %v", lifetimes)
		}
		if local := localOf(s.log); local != nil {
			s.rest()
			must(t, os.WriteFile(numberedStore(local.dataDir, 1).file(fullFile), nil, 0o600))
			for _, step := range []struct {
				later time.Duration
				left  int
			}{{0, 12}, {2 * keepQuiet, 2}, {2 * keepFinding, 1}} {
				if tidy(t.Context(), local.dataDir, time.Now().Add(step.later)); len(read(t, s.log, Filter{})) != step.left {
					t.Errorf("after %v there are not %d events", step.later, step.left)
				}
			}
		}
	})
}

func TestMirrorShowsQueuedJobsAndEvents(t *testing.T) {
	t.Parallel()
	s := newSite(t, false, stall)
	<-submit(t, s.client, request(kinds.Ping{}, "quick"))
	dataDir := localOf(s.log).dataDir
	expectError(t, Mirror(t.Context(), dataDir, "0.0.0.0:0", nil), "not on loopback")

	ctx, stop := context.WithCancel(t.Context())
	var serving sync.WaitGroup
	defer serving.Wait()
	defer stop()
	ready := make(chan Remote)
	serving.Go(func() {
		defer close(ready)
		_ = Mirror(ctx, dataDir, "127.0.0.1:0", func(url string, auditor keys.Folder) { ready <- Remote{URL: url, Keys: auditor} })
	})
	mirrored, err := (<-ready).OpenLog(t.Context())
	must(t, err)
	defer mirrored.Close()
	expectHosts(t, read(t, mirrored, Filter{}), []string{"quick"})
	results := submit(t, s.client, request(kinds.Ping{}, "slow"))
	expectQueued(t, mirrored, 1)
	must(t, s.log.Cancel(t.Context(), Filter{Host: "slow"}, func(*schemas.Job) {}))
	<-results
	expectQueued(t, mirrored, 0)
	eventually(t, "the second outcome", func() bool { return len(read(t, mirrored, Filter{})) == 2 })
}

func TestSealedPartsServeOnlyTheirOwnJob(t *testing.T) {
	t.Parallel()
	e := open(t, newDataDir(t))
	seen := make(chan signedJob, 1)
	serve(t, e, func(d *Delivery) Ending {
		seen <- signedJob{d.Job, d.message.Headers()}
		return Ending{}
	})
	r := request(kinds.Ping{}, "web")
	r.Recipients[0].Access = &schemas.Access{SudoPassword: "secret"}
	do(t, e, r)
	copied := <-seen
	copied.job.ID, copied.job.Target.Host = "copy", "elsewhere"
	data, err := json.Marshal(copied.job)
	link := e.queue.link
	must(t, errors.Join(err, link.publish(t.Context(), &nats.Msg{Subject: jobSubject(copied.job.Target), Header: copied.header, Data: data})))
	var outcome *schemas.Event
	eventually(t, "an outcome", func() bool {
		outcome, _ = link.findEvent(t.Context(), &copied.job, schemas.Finished)
		return outcome != nil
	})
	expectFailure(t, outcome.Outcome.Failure, schemas.CodeInvalid, "signature")
}

type signedJob struct {
	job    schemas.Job
	header nats.Header
}
