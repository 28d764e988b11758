package broker

import (
	"fmt"
	"testing"
	"time"

	"terraform.local/tfsystem/schemas/kinds"
)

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
				do(b, e, request(kinds.Ping{}, "web"))
				started := time.Now()
				stop()
				must(b, e.Close())
				closing += time.Since(started)
			}
			b.ReportMetric(closing.Seconds()*1000/float64(b.N), "close-ms")
		})
	}
}
