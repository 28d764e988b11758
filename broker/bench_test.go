package broker

import (
	"fmt"
	"io"
	"runtime"
	"syscall"
	"testing"
	"time"

	"terraform.local/tfsystem/schemas"
)

// BenchmarkAttachment sends 1 GiB to a job. The peak is the whole process's, so this comes first.
func BenchmarkAttachment(b *testing.B) {
	const size = 1 << 30
	e := open(b, newDataDir(b))
	serve(b, e, func(d *Delivery) Ending { return Ending{Err: copyAttachment(d, io.Discard)} })
	b.SetBytes(size)
	for b.Loop() {
		r := request(schemas.Ping{}, "web")
		var err error
		r.Attachment, err = e.Client().Upload(b.Context(), noise(size))
		must(b, err)
		if failure := do(b, e, r)[0].Failure; failure != nil {
			b.Fatal(failure)
		}
		must(b, e.Client().Discard(b.Context(), r.Attachment))
	}
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	if runtime.GOOS == "darwin" {
		usage.Maxrss >>= 10
	}
	b.ReportMetric(float64(usage.Maxrss>>10), "peak-MiB")
}

// BenchmarkStart opens a history, runs one job and closes. The first store with room is nearly full, the worst case.
func BenchmarkStart(b *testing.B) {
	for _, events := range []int{0, 1_000_000} {
		b.Run(fmt.Sprintf("events=%d", events), func(b *testing.B) {
			dataDir := newDataDir(b)
			for left := events - storeCapacity/10; left > 0; left -= storeCapacity {
				e := open(b, dataDir)
				fill(b, e, min(left, storeCapacity))
				must(b, e.Close())
			}
			var closing time.Duration
			for b.Loop() {
				e := open(b, dataDir)
				stop := serve(b, e, succeed)
				do(b, e, request(schemas.Ping{}, "web"))
				started := time.Now()
				stop()
				must(b, e.Close())
				closing += time.Since(started)
			}
			b.ReportMetric(closing.Seconds()*1000/float64(b.N), "close-ms")
		})
	}
}
