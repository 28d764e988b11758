package web

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// measureGrid scrolls through the whole fleet in 120 frames, and filters it. It returns milliseconds and bytes.
const measureGrid = `(async () => {
	const { Grid } = await import("./grid.js"), draw = Grid.prototype.draw;
	const grid = document.getElementById("grid"), filter = document.getElementById("filter");
	const frame = () => new Promise(requestAnimationFrame), frames = 120;
	let drawing = 0, draws = 0;
	Grid.prototype.draw = function () { const began = performance.now(); draw.call(this); drawing += performance.now() - began; draws++; };
	let began = performance.now();
	for (let i = 1; i <= frames; i++) { grid.scrollTop = grid.scrollHeight * i / frames; await frame(); }
	const scrolling = performance.now() - began;
	began = performance.now();
	filter.value = "web1";
	filter.dispatchEvent(new Event("input"));
	const filtering = performance.now() - began;
	const sizes = performance.getEntriesByType("resource").filter(e => e.name.includes("api/run?")).map(e => e.decodedBodySize);
	return { "ms/draw": drawing / draws, "ms/frame": scrolling / frames, "ms/filter": filtering, "B/first-update": Math.max(...sizes), "B/idle-update": sizes.at(-1) };
})()`

// recordFleet has a real broker record one run. The worker only pretends, so that no host is needed.
func recordFleet(b *testing.B, dataDir string, hosts, resources int) {
	embedded := startBroker(b, dataDir)
	serving, stop := context.WithCancel(b.Context())
	var working, submitting errgroup.Group
	working.Go(func() error {
		return embedded.Queue().Serve(serving, func(d *broker.Delivery) {
			working.Go(func() error {
				d.Finish(broker.Ending{Changed: len(d.Job.ID)%2 == 0, Duration: time.Millisecond})
				return nil
			})
		})
	})
	names := make([]string, hosts)
	for i := range names {
		names[i] = fmt.Sprintf("web%d.example.com", i)
	}
	for i := range resources {
		submitting.Go(func() error {
			return submit(serving, embedded.Client(), schemas.Observe, kinds.Dir{Path: field.Path(fmt.Sprint("/srv/app/", i))}, names...)
		})
	}
	must(b, submitting.Wait())
	stop()
	must(b, working.Wait())
	must(b, embedded.Close())
}

func heapInUse() float64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc)
}

// BenchmarkGrid times loading the page for a run of 10,000 hosts and 20 resources that the server has read.
func BenchmarkGrid(b *testing.B) {
	dataDir := filepath.Join(b.TempDir(), "data")
	recordFleet(b, dataDir, 10_000, 20)
	browser, heap, began := startBrowser(b), heapInUse(), time.Now()
	site := startSite(b, dataDir)
	load := func() {
		browser.leave()
		browser.visit(site.URL())
		browser.awaitText("#shown", "10,000 hosts, 20 resources")
	}
	load()
	cold := time.Since(began)
	for b.Loop() {
		load()
	}
	b.ReportMetric(cold.Seconds(), "s/cold-start")
	b.ReportMetric((heapInUse()-heap)/1e6, "MB/server-heap")
	measured, ok := browser.evaluate(measureGrid).(fields)
	if !ok || len(measured) == 0 {
		b.Fatalf("the grid was not measured: %q", browser.complaints)
	}
	for unit, value := range measured {
		b.ReportMetric(value.(float64), unit)
	}
}
