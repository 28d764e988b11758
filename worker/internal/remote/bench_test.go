package remote_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/worker/internal/remote"
)

var smallFile = strings.Repeat("a line of twenty by\n", 10)

// converge is all that a job does to change a file.
func (s *site) converge(name string) {
	job, ctx := s.job(), s.Context()
	unlock, err := job.Lock(ctx, []string{s.path(name)})
	s.ok(err)
	defer unlock()
	write := text(smallFile)
	write.Over, err = job.Inspect(ctx, s.path(name), jobs.Want{Digest: true})
	s.ok(err)
	s.ok(job.WriteFile(ctx, s.path(name), write))
	_, err = job.Inspect(ctx, s.path(name), jobs.Want{Digest: true})
	s.ok(err)
}

var operations = []struct {
	name string
	do   func(s *site, round int)
}{
	{"read", func(s *site, _ int) { s.inspect("file", everything) }},
	{"create", func(s *site, round int) { s.converge(fmt.Sprint(round)) }},
	{"replace", func(s *site, _ int) { s.converge("file") }},
	{"query", func(s *site, _ int) {
		_, err := s.job().Query(s.Context(), "true")
		s.ok(err)
	}},
	{"run", func(s *site, _ int) { s.run(jobs.Command{Script: "true"}) }},
}

func benchmarkOperations(b *testing.B, shared *site, report func(b *testing.B)) {
	for _, operation := range operations {
		b.Run(operation.name, func(b *testing.B) {
			s := shared.in(b)
			s.converge("file")
			operation.do(s, -1)
			for round := 0; b.Loop(); round++ {
				operation.do(s, round)
			}
			report(b)
		})
	}
}

func BenchmarkOperations(b *testing.B) {
	for _, w := range []way{throughSudo, withoutSFTP, busyBox} {
		b.Run(w.name, func(b *testing.B) { benchmarkOperations(b, newSite(b, w), (*testing.B).ReportAllocs) })
	}
}

func BenchmarkOverASlowLink(b *testing.B) {
	const roundTrip = 50 * time.Millisecond
	for _, w := range []way{throughSudo, withoutSFTP} {
		b.Run(w.name, func(b *testing.B) {
			s := newSite(b, w)
			endpoint, err := s.lab.SlowLink(b.Context(), roundTrip)
			s.ok(err)
			s.machine = remote.OverSSH(s.dial(endpoint), 0)
			benchmarkOperations(b, s, func(b *testing.B) {
				b.ReportMetric(float64(b.Elapsed())/float64(b.N)/float64(roundTrip), "round-trips/op")
			})
		})
	}
}

type zeros struct{}

func (zeros) Read(buffer []byte) (int, error) {
	clear(buffer)
	return len(buffer), nil
}

func BenchmarkLargeWrite(b *testing.B) {
	const size = 128 << 20
	s := newSite(b, throughSudo)
	b.SetBytes(size)
	for b.Loop() {
		s.ok(s.job().WriteFile(b.Context(), s.path("file"), jobs.Write{
			Over: s.inspect("file", jobs.Want{}), Content: io.LimitReader(zeros{}, size), Size: size,
		}))
	}
}
