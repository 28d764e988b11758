package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/scenario"
)

// BenchmarkLargeSource uploads 1 GiB of random bytes, and reports the provider's peak memory.
func BenchmarkLargeSource(b *testing.B) {
	w := scenario.NewWorkspace(b, scenario.Terraform)
	w.Host("web", lab.Options{})
	w.WriteFile("main.tf", `resource "system_file" "large" {
		host   = "web"
		sudo   = true
		path   = "/srv/large"
		source = "large"
	}`)
	source, err := os.Create(filepath.Join(w.Dir, "large"))
	if err != nil {
		b.Fatal(err)
	}
	defer source.Close()
	if _, err := io.CopyN(source, rand.NewChaCha8([32]byte{}), 1<<30); err != nil {
		b.Fatal(err)
	}
	b.SetBytes(1 << 30)
	var peak float64
	for b.Loop() {
		peak = max(peak, peakMemory(w, func() { w.Apply() }))
		b.StopTimer()
		if plan, changes := w.Plan(); changes {
			b.Fatalf("the upload did not arrive whole:\n%s", plan.Stdout)
		}
		w.Destroy()
		b.StartTimer()
	}
	b.ReportMetric(peak, "peak-MiB")
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// peakMemory is the most resident memory, in MiB, that one of the workspace's providers held during work.
func peakMemory(w *scenario.Workspace, work func()) float64 {
	done, result := make(chan struct{}), make(chan int, 1)
	go func() {
		peak := 0
		for {
			for _, pid := range w.Providers() {
				status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // It may have just ended.
				if found := highWaterMark.FindSubmatch(status); found != nil {
					size, _ := strconv.Atoi(string(found[1]))
					peak = max(peak, size)
				}
			}
			select {
			case <-done:
				result <- peak
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	}()
	func() {
		defer close(done)
		work()
	}()
	return float64(<-result) / 1024
}
