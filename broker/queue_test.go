package broker

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func TestEveryRecipientGetsItsOwnResult(t *testing.T) {
	t.Parallel()
	dataDir := newDataDir(t)
	e := open(t, dataDir)
	serve(t, e, func(d *Delivery) Ending {
		return Ending{Changed: true, Before: secretState{Text: []byte(d.Job.Target.Host)}}
	})
	odd := []string{"a.b", "a_b", "*", ">", "root@[::1]:22", "two words", "größe", strings.Repeat("é", 120)}
	hosts := append(numbered(window+100), odd...)
	var answered []string
	for _, result := range do(t, e, request(kinds.Ping{}), request(kinds.Ping{}, hosts...)) {
		var state secretState
		must(t, json.Unmarshal(result.Before, &state))
		if string(state.Text) != result.Target.Host || result.Status != schemas.Changed {
			t.Fatalf("%s got %s from %s", result.Target.Host, result.Status, state.Text)
		}
		answered = append(answered, result.Target.Host)
	}
	if !slices.Equal(slices.Sorted(slices.Values(answered)), slices.Sorted(slices.Values(hosts))) {
		t.Errorf("%d hosts got %d results", len(hosts), len(answered))
	}
	for _, host := range odd {
		if events := history(t, dataDir, Filter{Host: host}); len(events) != 1 || events[0].Host != host {
			t.Errorf("%q has the events %v, want its one outcome", host, events)
		}
	}
}

func TestTokensAreLiteralAndDistinct(t *testing.T) {
	t.Parallel()
	text := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a._%*> 2E5F]{0,4}`), rapid.StringN(300, 500, -1))
	rapid.Check(t, func(t *rapid.T) {
		a, b := text.Draw(t, "a"), text.Draw(t, "b")
		if got := token(a); got == "" || len(got) > maxToken || strings.ContainsAny(got, ".*> \t\r\n") {
			t.Fatalf("%q is not a literal token", got)
		}
		if a != b && token(a) == token(b) {
			t.Fatalf("both are %q", token(a))
		}
	})
}

func TestOnlyOneClaimWins(t *testing.T) {
	t.Parallel()
	dataDir := newDataDir(t)
	e := open(t, dataDir)
	var won, refused atomic.Int32
	var tried sync.WaitGroup
	const copies = 20
	tried.Add(copies)
	stop := serve(t, e, func(d *Delivery) Ending {
		defer tried.Done()
		err := claim[kinds.Command](d, false)
		if err == nil {
			won.Add(1)
		} else if schemas.HasCode(err, schemas.CodeUnknown) {
			refused.Add(1)
		}
		return Ending{Err: err}
	})
	for range copies {
		publishRaw(t, e, `{"version":1,"id":"same","target":{"host":"web"},"kind":"cmd","action":"converge","spec":{"command":"true"}}`)
	}
	tried.Wait()
	stop()
	if won.Load() != 1 || refused.Load() != copies-1 {
		t.Errorf("%d claims won and %d were refused", won.Load(), refused.Load())
	}
	if events := history(t, dataDir, Filter{}); len(events) != 2 {
		t.Errorf("got %d events, want one claim and one outcome", len(events))
	}
}

func TestRepeatableJobIsTakenOverUntilItHasEnded(t *testing.T) {
	t.Parallel()
	e := open(t, newDataDir(t))
	deliveries := make(chan *Delivery, 3)
	var serving sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	serving.Go(func() { _ = e.Queue().Serve(ctx, func(d *Delivery) { deliveries <- d }) })
	defer serving.Wait()
	defer cancel()
	for range 3 {
		publishRaw(t, e, `{"version":1,"id":"same","target":{"host":"web"},"kind":"dir","action":"converge","spec":{"path":"/a"}}`)
	}
	must(t, claim[kinds.Dir](<-deliveries, true))
	successor := <-deliveries
	must(t, claim[kinds.Dir](successor, true))
	successor.Finish(Ending{})
	if claim[kinds.Dir](<-deliveries, true) == nil {
		t.Error("a job that has ended was claimed again")
	}
}

func publishRaw(t *testing.T, e *Embedded, job string) {
	t.Helper()
	_, err := e.queue.link.js.Publish(t.Context(), jobSubject(schemas.Target{Host: "web"}), []byte(job))
	must(t, err)
}

func TestMalformedJobsAreRefusedAndBlockNothing(t *testing.T) {
	t.Parallel()
	dataDir := newDataDir(t)
	e := open(t, dataDir)
	serve(t, e, succeed)
	cases := [][2]string{
		{`not json`, "invalid character"},
		{``, "unexpected end"},
		{`{"version":2,"id":"a","target":"new form"}`, "upgrade the worker"},
		{`{"version":1,"target":{"host":"web"}}`, "needs a version, an id"},
		{`{"version":1,"id":"b","target":{"host":"web"},"action":"x","reply_key":"y","key":"` + strings.Repeat("<", 900_000) + `"}`, "its action"},
	}
	for _, c := range cases {
		publishRaw(t, e, c[0])
	}
	do(t, e, request(kinds.Ping{}, "other"))
	events := history(t, dataDir, Filter{Host: "web"})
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
	e := open(t, newDataDir(t))
	ctx, cancel := context.WithCancel(t.Context())
	bystander, canceled := make(chan struct{}), make(chan struct{})
	serve(t, e, func(d *Delivery) Ending {
		switch d.Job.Target.Host {
		case "bystander":
			close(bystander)
			<-canceled
			return Ending{Err: d.Context().Err()}
		case "too-late":
			<-bystander
			cancel()
			<-d.Context().Done()
			return Ending{Changed: true}
		}
		<-d.Context().Done()
		return Ending{Err: d.Context().Err()}
	})
	var other sync.WaitGroup
	other.Go(func() {
		err := e.Client().Do(t.Context(), []Request{request(kinds.Ping{}, "bystander")}, func(result Result) {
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

	hosts, stopped := append([]string{"too-late"}, numbered(window+10)...), 0
	must(t, e.Client().Do(ctx, []Request{request(kinds.Ping{}, hosts...)}, func(result Result) {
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

func TestCancellationThatOvertakesItsJobsHolds(t *testing.T) {
	t.Parallel()
	b := newBatches(t.Context())
	b.cancel(batchSignal{Batch: "early"})
	batch, release := b.hold("early")
	defer release()
	if batch.ctx.Err() == nil {
		t.Error("the job would start")
	}
}

func TestCloseEndsWaitersAndTheirJobs(t *testing.T) {
	t.Parallel()
	dataDir := newDataDir(t)
	e := open(t, dataDir)
	claimed := make(chan struct{})
	serve(t, e, func(d *Delivery) Ending {
		err := claim[kinds.Ping](d, false)
		close(claimed)
		<-t.Context().Done()
		return Ending{Err: err}
	})
	waiter := make(chan error)
	go func() {
		waiter <- e.Client().Do(t.Context(), []Request{request(kinds.Ping{}, "web")}, func(Result) {})
	}()
	<-claimed
	must(t, e.Close())
	if err := <-waiter; !errors.Is(err, errClosed) {
		t.Errorf("Do returned %v", err)
	}
	if events := history(t, dataDir, only(schemas.Finished)); len(events) != 1 || events[0].Outcome.Failure.Code != schemas.CodeUnknown {
		t.Errorf("got %v, want one unknown outcome", events)
	}
}

func TestLargeResultsArriveWhole(t *testing.T) {
	t.Parallel()
	e := open(t, newDataDir(t))
	large := strings.Repeat("<", 2<<20)
	serve(t, e, func(*Delivery) Ending {
		return Ending{
			Before: secretState{Path: large}, Drift: slices.Repeat([]schemas.Drift{"<<<<"}, 300_000),
			Err: schemas.Failf(schemas.CodeHost, "%s", large).WithDetail(large),
		}
	})
	result := do(t, e, request(kinds.Ping{}, "web"))[0]
	var state secretState
	must(t, json.Unmarshal(result.Before, &state))
	if state.Path != large || result.Failure.Detail != large {
		t.Errorf("got a state of %d bytes and a detail of %d", len(state.Path), len(result.Failure.Detail))
	}
	if last := result.Drift[len(result.Drift)-1]; !strings.HasSuffix(string(last), " more") {
		t.Errorf("the drift ends in %q", last)
	}
	expectNoTransit(t, e)
}

func TestOutputKeepsEveryCharacter(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Repeat(rapid.StringN(1, 20, -1).Draw(t, "text"), rapid.SampledFrom([]int{1, 3, 9000}).Draw(t, "times"))
		var got strings.Builder
		valid := true
		r := recorder{publish: func(output schemas.Output) {
			valid = valid && utf8.ValidString(output.Text) && len(output.Text) <= outputPiece
			got.WriteString(output.Text)
		}}
		for rest := []byte(text); len(rest) > 0; {
			size := rapid.IntRange(1+len(rest)/8, len(rest)).Draw(t, "size")
			r.write(schemas.Stdout, rest[:size])
			if rest = rest[size:]; rapid.Bool().Draw(t, "pause") {
				r.flush(false)
			}
		}
		r.close()
		if !valid || got.String() != text {
			t.Fatalf("pieces valid: %v; %d of %d bytes", valid, got.Len(), len(text))
		}
	})
}
