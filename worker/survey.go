package worker

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/record"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote"
	"terraform.local/tfsystem/worker/internal/schedule"
)

const (
	// surveyTimeout keeps one thing that hangs, as on a dead mount, from holding up a plan that may not concern it.
	surveyTimeout = 30 * time.Second
	// maxHostProbes run at once in one survey. Beyond the first of each, maxProbes do in all.
	maxHostProbes, maxProbes = 64, 2048
)

func isSurvey(spec schemas.Spec) bool {
	operation, is := spec.(schemas.Record)
	return is && operation.Op == schemas.Survey
}

// survey runs the probes that a host's record has for a project. It leaves out those that fail or find drift, which their resources then ask for themselves.
func (e *execution) survey(ctx context.Context, recorded *record.Job, newHost func() *remote.Host) (jobs.Report, error) {
	probes, err := recorded.Probes(ctx)
	if err != nil {
		return jobs.Report{}, err
	}
	bounded, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()

	readings, next := make([]schemas.Reading, len(probes)), make(chan int, len(probes))
	for i := range probes {
		next <- i
	}
	close(next)
	work := func() {
		for i := range next {
			readings[i] = e.probe(bounded, newHost(), probes[i])
		}
	}
	var helpers sync.WaitGroup
	for n := 1; n < min(len(probes), maxHostProbes) && e.probing.TryAcquire(1); n++ {
		helpers.Go(func() {
			defer e.probing.Release(1)
			schedule.GrowStack()
			work()
		})
	}
	work()
	helpers.Wait()
	readings = slices.DeleteFunc(readings, func(reading schemas.Reading) bool { return reading.ID == "" })
	return jobs.Report{Before: schemas.RecordState{Readings: readings}}, ctx.Err()
}

// probe returns the zero Reading unless all is in order.
func (e *execution) probe(ctx context.Context, host *remote.Host, probe record.ResourceProbe) (reading schemas.Reading) {
	defer func() { _ = recover() }() // The resource's own job meets the bug again, and reports it.
	kind, known := e.kinds[probe.Kind]
	if !known || kind.RunsOnce {
		return reading
	}
	spec, err := kind.Decode(probe.Spec)
	if operation, is := spec.(schemas.Record); err != nil || is && operation.Op != "" {
		return reading
	}
	origin := e.origin()
	origin.Resource = &schemas.Resource{ResourceName: schemas.ResourceName{ID: probe.ID}}
	recorded := host.Record(origin)
	report, err := recorded.Do(ctx, jobs.Job{Host: host, Record: func(schemas.Stream, []byte) {}}, kind, schemas.Observe, spec)
	if err != nil || len(report.Drift) > 0 {
		return reading
	}
	state, err := json.Marshal(report.Before)
	if err != nil {
		return reading
	}
	return schemas.Reading{ID: probe.ID, Probe: probe.Fingerprint(), State: state, Standing: recorded.Standing}
}
