package worker

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/record"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/remote"
	"terraform.local/tfsystem/worker/internal/schedule"
)

const (
	// surveyTimeout keeps one thing that hangs, as on a dead mount, from holding up a plan that may not concern it.
	surveyTimeout = 30 * time.Second
	// maxHostProbes run at once in one survey, and maxProbes in all.
	maxHostProbes, maxProbes = 64, 2048
	// maxReadySurveys bounds those that hold their host's record while they wait for room.
	maxReadySurveys = 256
	// roomLease is how long a survey keeps its room, so that hosts which hang cannot keep the others out.
	roomLease = 3 * time.Second
)

// surveyRoom lets each survey run all its probes together, so that it ends soon however many others wait.
type surveyRoom struct{ ready, probes *semaphore.Weighted }

func newSurveyRoom() surveyRoom {
	return surveyRoom{ready: semaphore.NewWeighted(maxReadySurveys), probes: semaphore.NewWeighted(maxProbes)}
}

// enter lists a host's probes, and waits for room to run them. Unless it fails, the caller must leave.
func (r surveyRoom) enter(ctx context.Context, list func(context.Context) ([]record.ResourceProbe, error)) (probes []record.ResourceProbe, leave func(), err error) {
	if err := r.ready.Acquire(ctx, 1); err != nil {
		return nil, nil, err
	}
	defer r.ready.Release(1)
	if probes, err = list(ctx); err != nil {
		return nil, nil, err
	}
	leave, err = r.take(ctx, len(probes))
	return probes, leave, err
}

// take waits for room to run some probes of one host. Unless it fails, the caller must leave.
func (r surveyRoom) take(ctx context.Context, probes int) (leave func(), _ error) {
	places := int64(min(probes, maxHostProbes))
	if err := r.probes.Acquire(ctx, places); err != nil {
		return nil, err
	}
	lease := time.AfterFunc(roomLease, func() { r.probes.Release(places) })
	return func() {
		if lease.Stop() {
			r.probes.Release(places)
		}
	}, nil
}

func isSurvey(spec schemas.Spec) bool {
	operation, is := spec.(schemas.Record)
	return is && operation.Op == schemas.Survey
}

// survey runs the probes that a host's record has for a project. It leaves out those that fail or find drift, which their resources then ask for themselves.
func (e *execution) survey(ctx context.Context, recorded *record.Job, newHost func() *remote.Host) (jobs.Report, error) {
	probes, leave, err := e.surveys.enter(ctx, recorded.Probes)
	if err != nil {
		return jobs.Report{}, err
	}
	defer leave()
	bounded, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()

	readings := make([]schemas.Reading, len(probes))
	probeAll(len(probes), func(i int) { readings[i] = e.probe(bounded, newHost(), probes[i]) })
	readings = slices.DeleteFunc(readings, func(reading schemas.Reading) bool { return reading.ID == "" })
	return jobs.Report{Before: schemas.RecordState{Readings: readings}}, ctx.Err()
}

// probeAll calls probe with each number below count, as many at once as one host gets.
func probeAll(count int, probe func(int)) {
	next := make(chan int, count)
	for i := range count {
		next <- i
	}
	close(next)
	var probing sync.WaitGroup
	for range min(count, maxHostProbes) {
		probing.Go(func() {
			schedule.GrowStack()
			for i := range next {
				func() {
					defer func() { _ = recover() }() // The thing's own job meets the bug again, and reports it.
					probe(i)
				}()
			}
		})
	}
	probing.Wait()
}

// probe returns the zero Reading unless all is in order.
func (e *execution) probe(ctx context.Context, host *remote.Host, probe record.ResourceProbe) (reading schemas.Reading) {
	kind, known := e.kinds[probe.Kind]
	if !known || kind.RunsOnce {
		return reading
	}
	spec, err := kind.Decode(probe.Spec)
	if err != nil {
		return reading
	}
	found, standing, same := e.look(ctx, host, probe.ID, spec)
	state, err := json.Marshal(found)
	if err != nil || !same {
		return reading
	}
	return schemas.Reading{ID: probe.ID, Probe: probe.Fingerprint(), State: state, Standing: standing}
}

// look observes a spec as a job of its own would, for the resource with the id if that is set.
func (e *execution) look(ctx context.Context, host *remote.Host, id string, spec schemas.Spec) (found any, _ schemas.Standing, same bool) {
	if operation, is := spec.(schemas.Record); is && operation.Op != "" {
		return nil, schemas.Standing{}, false
	}
	if resident, is := spec.(schemas.Resident); is && resident.StaysOnHost() {
		host.ReadNothingUnasked()
	}
	origin := e.origin()
	if origin.Resource = nil; id != "" {
		origin.Resource = &schemas.Resource{ResourceName: schemas.ResourceName{ID: id}}
	}
	recorded := host.Record(origin)
	report, err := recorded.Do(ctx, jobs.Job{Host: host, Record: func(schemas.Stream, []byte) {}}, e.kinds[spec.Kind()], schemas.Observe, spec)
	return report.Before, recorded.Standing, err == nil && len(report.Drift) == 0
}
