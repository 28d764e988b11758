package history_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/internal/archive"
	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/internal/datadir"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/natsserver"
	"terraform.local/tfsystem/broker/internal/store"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// BenchmarkMillionEvents measures an embedded history of a hundred runs, with a thousand hosts and a thousand paths.
func BenchmarkMillionEvents(b *testing.B) {
	const runs, perRun, names = 100, 10_000, 1000
	dataDir, change := bt.NewDataDir(b), sampleChange(b)
	dir := datadir.Dir(dataDir)
	_, err := dir.Prepare()
	bt.Must(b, err)
	for run := range runs {
		node, err := store.Open(b.Context(), dir.History(), nil)
		bt.Must(b, err)
		repeatChange(b, node.Conn, change, run*perRun/len(change), perRun/len(change), names)
		bt.Must(b, node.Close(b.Context()))
	}
	stores, err := store.List(dir.History())
	bt.Must(b, err)
	// The way without an archive: a server for each store. It runs on the store itself, to leave out the time to copy.
	b.Run("host-from-stores", func(b *testing.B) {
		subjects := []string{wire.EventFilter("web500.example.com", "", "", "", "")}
		for b.Loop() {
			for _, s := range stores {
				node, err := natsserver.StartEmbedded(string(s), nil)
				bt.Must(b, err)
				bt.Must(b, s.Read(b.Context(), node.Conn, subjects, nil, func(archive.Record) error { return nil }))
				node.Stop()
			}
		}
	})
	began := time.Now()
	for _, s := range stores {
		bt.Must(b, s.Archive(b.Context(), 0))
	}
	b.Logf("archiving all stores took %v", time.Since(began))
	for name, filter := range map[string]history.Filter{"host": {Host: "web500.example.com"}, "path": {Key: "/etc/app/500.conf"}} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if got := len(bt.Events(b, dataDir, filter)); got != runs*perRun/names {
					b.Fatalf("got %d events", got)
				}
			}
		})
	}
	for name, dataDir := range map[string]string{"plan-with-history": dataDir, "plan-without": bt.NewDataDir(b)} {
		b.Run(name, func(b *testing.B) { measureRun(b, dataDir, schemas.Observe, 1) })
	}
}

// BenchmarkClose shows what archiving adds to the exit of a provider that has made changes.
func BenchmarkClose(b *testing.B) {
	for _, jobs := range []int{1, 1000, 5000} {
		b.Run(fmt.Sprint("events=", jobs), func(b *testing.B) { measureRun(b, bt.NewDataDir(b), schemas.Converge, jobs) })
	}
}

// measureRun opens a history, runs jobs and closes.
func measureRun(b *testing.B, dataDir string, action schemas.Action, jobs int) {
	r := bt.Request(kinds.Ping{}, bt.Numbered(jobs)...)
	r.Action = action
	var closing time.Duration
	for b.Loop() {
		e := bt.Open(b, dataDir)
		stop := bt.Serve(b, e, bt.Succeed)
		bt.Do(b, e, r)
		began := time.Now()
		stop()
		bt.Must(b, e.Close())
		closing += time.Since(began)
	}
	b.ReportMetric(closing.Seconds()*1000/float64(b.N), "close-ms")
}

// sampleChange returns the claim and the outcome that are recorded for a change to a small file.
func sampleChange(b *testing.B) []*schemas.Event {
	dataDir := bt.NewDataDir(b)
	e := bt.Open(b, dataDir)
	content := strings.Repeat("setting = value\n", 12)
	found := kinds.FileState{
		Node: kinds.Node{Type: "file", Owned: schemas.Owned{Mode: 0o644, Owner: "root", Group: "root"}},
		Size: int64(len(content)), Modified: time.Now().Unix(), SHA256: schemas.Digest([]byte(content)),
	}
	stop := bt.Serve(b, e, func(d *broker.Delivery) broker.Ending {
		return broker.Ending{
			Err: bt.Claim[kinds.File](d, true), Changed: true, Drift: []schemas.Drift{"content"}, Before: found, After: found, Duration: 61 * time.Millisecond,
			Machine: schemas.Machine{Address: "10.2.0.7:22", HostKey: "ssh-ed25519 SHA256:" + found.SHA256[:43]},
		}
	})
	bt.Do(b, e, bt.Request(kinds.File{Path: "/etc/app/conf.d/app.conf", Content: new(field.Content(content))}, "web"))
	stop()
	bt.Must(b, e.Close())
	return bt.Events(b, dataDir, history.Filter{})
}

// repeatChange records the events of a change for some jobs of one run. A path's events are spread over all hosts and runs.
func repeatChange(b *testing.B, conn *natsconn.Conn, change []*schemas.Event, first, jobs, names int) {
	writer, batch := natsconn.Pipeline{Conn: conn}, wire.NewID()
	job := schemas.Job{Session: wire.NewID(), Run: change[0].Run}
	job.Run.ID = wire.NewID()
	for n := first; n < first+jobs; n++ {
		job.ID, job.Target.Host = fmt.Sprint(batch, "-", n), fmt.Sprintf("web%d.example.com", n%names)
		for _, event := range change {
			event.Job, event.Run, event.Host, event.Time = job.ID, job.Run, job.Target.Host, time.Now().UTC()
			event.Key = fmt.Sprintf("/etc/app/%d.conf", (n+n/names)%names)
			data, err := json.Marshal(event)
			bt.Must(b, err)
			bt.Must(b, writer.Add(b.Context(), natsconn.NewMessage(wire.EventSubject(&job, event.Type), data)))
		}
	}
	bt.Must(b, writer.Flush(b.Context()))
}
