package broker

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// BenchmarkHostHistory reads the events of one host in a thousand, from an embedded history of a million.
func BenchmarkHostHistory(b *testing.B) {
	const events, hosts = 1_000_000, 1000
	dataDir := newDataDir(b)
	change := sampleChange(b)
	size := 0
	for range events / storeCapacity {
		e := open(b, dataDir)
		size += repeatChange(b, e, change, storeCapacity/len(change), hosts)
		must(b, e.Close())
	}
	for b.Loop() {
		if got := len(history(b, dataDir, Filter{Host: "web500.example.com"})); got != events/hosts {
			b.Fatalf("the host has %d events", got)
		}
	}
	b.ReportMetric(float64(size)/events, "bytes/event")
}

// sampleChange returns the claim and the outcome that are recorded for a change to a small file.
func sampleChange(b *testing.B) []*schemas.Event {
	dataDir := newDataDir(b)
	e := open(b, dataDir)
	content := strings.Repeat("setting = value\n", 12)
	found := kinds.FileState{
		Node: kinds.Node{Type: "file", Owned: schemas.Owned{Mode: 0o644, Owner: "root", Group: "root"}},
		Size: int64(len(content)), Modified: time.Now().Unix(), SHA256: schemas.Digest([]byte(content)),
	}
	stop := serve(b, e, func(d *Delivery) Ending {
		return Ending{
			Err: claim[kinds.File](d, true), Changed: true, Drift: []schemas.Drift{"content"}, Before: found, After: found, Duration: 61 * time.Millisecond,
			Machine: schemas.Machine{Address: "10.2.0.7:22", HostKey: "ssh-ed25519 SHA256:" + found.SHA256[:43]},
		}
	})
	do(b, e, request(kinds.File{Path: "/etc/app/conf.d/app.conf", Content: new(field.Content(content))}, "web"))
	stop()
	must(b, e.Close())
	return history(b, dataDir, Filter{})
}

// repeatChange records the events of a change for so many jobs of one run, and returns their size.
func repeatChange(b *testing.B, e *Embedded, change []*schemas.Event, jobs, hosts int) (size int) {
	writer, batch := pipeline{link: e.queue.link}, newID()
	job := schemas.Job{Session: e.client.session, Run: e.client.run}
	job.Run.ID = newID()
	for n := range jobs {
		job.ID, job.Target.Host = fmt.Sprint(batch, "-", n), fmt.Sprintf("web%d.example.com", n%hosts)
		for _, event := range change {
			event.Job, event.Run, event.Host, event.Time = job.ID, job.Run, job.Target.Host, time.Now().UTC()
			data, err := json.Marshal(event)
			must(b, err)
			must(b, writer.add(b.Context(), newMessage(eventSubject(&job, event.Type), data)))
			size += len(data)
		}
	}
	must(b, writer.flush(b.Context()))
	return size
}
