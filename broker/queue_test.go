package broker_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/broker/history"
	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestEveryRecipientGetsItsOwnResult(t *testing.T) {
	t.Parallel()
	dataDir := bt.NewDataDir(t)
	e := bt.Open(t, dataDir)
	bt.Serve(t, e, func(d *broker.Delivery) broker.Ending {
		return broker.Ending{Changed: true, Before: bt.SecretState{Text: []byte(d.Job.Target.Host)}}
	})
	odd := []string{"a.b", "a_b", "*", ">", "root@[::1]:22", "two words", "größe", strings.Repeat("é", 120)}
	hosts := append(bt.Numbered(broker.Window+100), odd...)
	var answered []string
	for _, result := range bt.Do(t, e, bt.Request(kinds.Ping{}), bt.Request(kinds.Ping{}, hosts...)) {
		var state bt.SecretState
		bt.Must(t, json.Unmarshal(result.Before, &state))
		if string(state.Text) != result.Target.Host || result.Status != schemas.Changed {
			t.Fatalf("%s got %s from %s", result.Target.Host, result.Status, state.Text)
		}
		answered = append(answered, result.Target.Host)
	}
	if !slices.Equal(slices.Sorted(slices.Values(answered)), slices.Sorted(slices.Values(hosts))) {
		t.Errorf("%d hosts got %d results", len(hosts), len(answered))
	}
	for _, host := range odd {
		if events := bt.Events(t, dataDir, history.Filter{Host: host}); len(events) != 1 || events[0].Host != host {
			t.Errorf("%q has the events %v, want its one outcome", host, events)
		}
	}
}

func TestOnlyOneClaimWins(t *testing.T) {
	t.Parallel()
	dataDir := bt.NewDataDir(t)
	e := bt.Open(t, dataDir)
	var won, refused atomic.Int32
	var tried sync.WaitGroup
	const copies = 20
	tried.Add(copies)
	stop := bt.Serve(t, e, func(d *broker.Delivery) broker.Ending {
		defer tried.Done()
		err := bt.Claim[kinds.Command](d, false)
		if err == nil {
			won.Add(1)
		} else if schemas.HasCode(err, schemas.CodeUnknown) {
			refused.Add(1)
		}
		return broker.Ending{Err: err}
	})
	for range copies {
		publishRaw(t, e, `{"version":1,"id":"same","target":{"host":"web"},"kind":"cmd","action":"converge","spec":{"command":"true"}}`)
	}
	tried.Wait()
	stop()
	if won.Load() != 1 || refused.Load() != copies-1 {
		t.Errorf("%d claims won and %d were refused", won.Load(), refused.Load())
	}
	if events := bt.Events(t, dataDir, history.Filter{}); len(events) != 2 {
		t.Errorf("got %d events, want one claim and one outcome", len(events))
	}
}

func TestRepeatableJobIsTakenOverUntilItHasEnded(t *testing.T) {
	t.Parallel()
	e := bt.Open(t, bt.NewDataDir(t))
	deliveries := make(chan *broker.Delivery, 3)
	var serving sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	serving.Go(func() { _ = e.Queue().Serve(ctx, func(d *broker.Delivery) { deliveries <- d }) })
	defer serving.Wait()
	defer cancel()
	for range 3 {
		publishRaw(t, e, `{"version":1,"id":"same","target":{"host":"web"},"kind":"dir","action":"converge","spec":{"path":"/a"}}`)
	}
	bt.Must(t, bt.Claim[kinds.Dir](<-deliveries, true))
	successor := <-deliveries
	bt.Must(t, bt.Claim[kinds.Dir](successor, true))
	successor.Finish(broker.Ending{})
	if bt.Claim[kinds.Dir](<-deliveries, true) == nil {
		t.Error("a job that has ended was claimed again")
	}
}

func publishRaw(t *testing.T, e *embedded.Broker, job string) {
	t.Helper()
	_, err := e.Queue().Conn().JS.Publish(t.Context(), wire.JobSubject(schemas.Target{Host: "web"}), []byte(job))
	bt.Must(t, err)
}

func TestMalformedJobsAreRefusedAndBlockNothing(t *testing.T) {
	t.Parallel()
	dataDir := bt.NewDataDir(t)
	e := bt.Open(t, dataDir)
	bt.Serve(t, e, bt.Succeed)
	cases := [][2]string{
		{`not json`, "invalid character"},
		{``, "unexpected end"},
		{`{"version":3,"id":"a","target":"new form"}`, "upgrade the worker"},
		{`{"version":1,"target":{"host":"web"}}`, "needs a version, an id"},
		{`{"version":1,"id":"b","target":{"host":"web"},"action":"x","reply_key":"y","key":"` + strings.Repeat("<", 900_000) + `"}`, "its action"},
	}
	for _, c := range cases {
		publishRaw(t, e, c[0])
	}
	bt.Do(t, e, bt.Request(kinds.Ping{}, "other"))
	events := bt.Events(t, dataDir, history.Filter{Host: "web"})
	if len(events) != len(cases) {
		t.Fatalf("got %d outcomes for %d jobs", len(events), len(cases))
	}
	for i, event := range events {
		if failure := event.Outcome.Failure; failure.Code != schemas.CodeInvalid || !strings.Contains(failure.Message, cases[i][1]) {
			t.Errorf("got %#v, want %q", failure, cases[i][1])
		}
	}
}

func TestCancelReportsHowEachJobReallyEnded(t *testing.T) {
	t.Parallel()
	e := bt.Open(t, bt.NewDataDir(t))
	ctx, cancel := context.WithCancel(t.Context())
	bystander, canceled := make(chan struct{}), make(chan struct{})
	bt.Serve(t, e, func(d *broker.Delivery) broker.Ending {
		switch d.Job.Target.Host {
		case "bystander":
			close(bystander)
			<-canceled
			return broker.Ending{Err: d.Context().Err()}
		case "too-late":
			<-bystander
			cancel()
			<-d.Context().Done()
			return broker.Ending{Changed: true}
		}
		<-d.Context().Done()
		return broker.Ending{Err: d.Context().Err()}
	})
	var other sync.WaitGroup
	other.Go(func() {
		err := e.Client().Do(t.Context(), []broker.Request{bt.Request(kinds.Ping{}, "bystander")}, func(result broker.Result) {
			if result.Status != schemas.Unchanged {
				t.Errorf("a job of another batch ended as %v", result.Failure)
			}
		})
		if err != nil {
			t.Error(err)
		}
	})
	defer other.Wait()
	defer close(canceled)

	hosts, stopped := append([]string{"too-late"}, bt.Numbered(broker.Window+10)...), 0
	bt.Must(t, e.Client().Do(ctx, []broker.Request{bt.Request(kinds.Ping{}, hosts...)}, func(result broker.Result) {
		if result.Target.Host == "too-late" && result.Status != schemas.Changed {
			t.Errorf("the job that went through is reported as %s", result.Status)
		}
		if result.Failure != nil && result.Failure.Code == schemas.CodeCanceled {
			stopped++
		}
	}))
	if stopped != len(hosts)-1 {
		t.Errorf("%d of %d jobs were canceled", stopped, len(hosts)-1)
	}
}

func TestCloseEndsWaitersAndTheirJobs(t *testing.T) {
	t.Parallel()
	dataDir := bt.NewDataDir(t)
	e := bt.Open(t, dataDir)
	claimed := make(chan struct{})
	bt.Serve(t, e, func(d *broker.Delivery) broker.Ending {
		err := bt.Claim[kinds.Ping](d, false)
		close(claimed)
		<-t.Context().Done()
		return broker.Ending{Err: err}
	})
	waiter := make(chan error)
	go func() {
		waiter <- e.Client().Do(t.Context(), []broker.Request{bt.Request(kinds.Ping{}, "web")}, func(broker.Result) {})
	}()
	<-claimed
	bt.Must(t, e.Close())
	if err := <-waiter; !errors.Is(err, natsconn.ErrClosed) {
		t.Errorf("Do returned %v", err)
	}
	if events := bt.Events(t, dataDir, bt.Only(schemas.Finished)); len(events) != 1 || events[0].Outcome.Failure.Code != schemas.CodeUnknown {
		t.Errorf("got %v, want one unknown outcome", events)
	}
}

func TestLargeResultsArriveWhole(t *testing.T) {
	t.Parallel()
	e := bt.Open(t, bt.NewDataDir(t))
	large := strings.Repeat("<", 2<<20)
	bt.Serve(t, e, func(*broker.Delivery) broker.Ending {
		return broker.Ending{
			Before: bt.SecretState{Path: large}, Drift: slices.Repeat([]schemas.Drift{"<<<<"}, 300_000),
			Err: schemas.Failf(schemas.CodeHost, "%s", large).WithDetail(large),
		}
	})
	result := bt.Do(t, e, bt.Request(kinds.Ping{}, "web"))[0]
	var state bt.SecretState
	bt.Must(t, json.Unmarshal(result.Before, &state))
	if state.Path != large || result.Failure.Detail != large {
		t.Errorf("got a state of %d bytes and a detail of %d", len(state.Path), len(result.Failure.Detail))
	}
	if last := result.Drift[len(result.Drift)-1]; !strings.HasSuffix(string(last), " more") {
		t.Errorf("the drift ends in %q", last)
	}
	expectNoTransit(t, e)
}
