package worker_test

import (
	"fmt"
	"testing"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/schemas"
)

// BenchmarkNoOpJobs measures all that a job costs but its host: sealing, both streams and the scheduler.
func BenchmarkNoOpJobs(b *testing.B) {
	for _, hosts := range []int{1, 50, 10_000} {
		b.Run(fmt.Sprintf("hosts=%d", hosts), func(b *testing.B) {
			r := newRig(b)
			request := observe(schemas.Ping{})
			access := &schemas.Access{SudoPassword: "unused"}
			for i := range hosts {
				target := schemas.Target{Host: fmt.Sprint("web", i), Address: schemas.LocalHost}
				request.Recipients = append(request.Recipients, broker.Recipient{Target: target, Access: access})
			}
			for b.Loop() {
				must(b, r.Do(b.Context(), []broker.Request{request}, func(result broker.Result) { expectStatus(b, result, schemas.Unchanged) }))
			}
			b.ReportMetric(float64(b.N*hosts)/b.Elapsed().Seconds(), "jobs/s")
		})
	}
}
