package worker_test

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"syscall"
	"testing"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
)

// BenchmarkUpload sends 1 GiB through the queue and SFTP. The peak is the whole process's, so this comes first.
func BenchmarkUpload(b *testing.B) {
	const size = 1 << 30
	host := labtest.Host(b, lab.Options{Flavor: lab.Rootless})
	r, web := newRig(b), recipient(b, host, host.User)
	b.SetBytes(size)
	for b.Loop() {
		hash := sha256.New()
		attachment, err := r.Upload(b.Context(), io.TeeReader(io.LimitReader(rand.Reader, size), hash))
		must(b, err)
		request := converge(kinds.File{Path: field.FilePath(host.Root + "/large"), SHA256: hex.EncodeToString(hash.Sum(nil)), Size: size}, web)
		request.Attachment = attachment
		expectStatus(b, r.one(request), schemas.Changed)
		must(b, r.Discard(b.Context(), attachment))
	}
	var usage syscall.Rusage
	must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	b.ReportMetric(float64(usage.Maxrss>>10), "peak-MiB")
}

// BenchmarkNoOpJobs measures all that a job costs but its host: sealing, both streams and the scheduler.
func BenchmarkNoOpJobs(b *testing.B) {
	for _, hosts := range []int{1, 50, 10_000} {
		b.Run(fmt.Sprintf("hosts=%d", hosts), func(b *testing.B) {
			r := newRig(b)
			request := observe(kinds.Ping{})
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
