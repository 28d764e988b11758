package worker_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// rig is an embedded queue with a worker on it.
type rig struct {
	*broker.Client
	t       testing.TB
	dataDir string
	// stopWorker returns when Run has.
	stopWorker func()
}

func newRig(t testing.TB, extra ...jobs.Kind) *rig {
	t.Helper()
	dataDir := filepath.Join(t.TempDir(), "data")
	embedded, err := embedded.Open(t.Context(), dataDir)
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- worker.Run(ctx, embedded.Queue(), append(all.Kinds(), extra...)) }()
	stop := sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(func() {
		stop()
		must(t, embedded.Close())
	})
	return &rig{Client: embedded.Client(), t: t, dataDir: dataDir, stopWorker: stop}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// local is only for jobs that touch nothing, or only a test's own folder.
var local = broker.Recipient{Target: schemas.Target{Host: schemas.LocalHost}}

func recipient(t testing.TB, host *lab.Host, user string) broker.Recipient {
	return broker.Recipient{
		Target: schemas.Target{Host: user + "@" + host.Endpoint()},
		Access: &schemas.Access{SSH: schemas.SSH{
			Login:      schemas.Login{PrivateKeyFile: host.KeyFile, Agent: new(false)},
			ConfigFile: os.DevNull, KnownHostsFile: filepath.Join(t.TempDir(), "known_hosts"),
		}},
	}
}

func converge(spec schemas.Spec, to ...broker.Recipient) broker.Request {
	return broker.Request{Action: schemas.Converge, Spec: spec, Recipients: to}
}

func observe(spec schemas.Spec, to ...broker.Recipient) broker.Request {
	return broker.Request{Action: schemas.Observe, Spec: spec, Recipients: to}
}

// start submits requests, and closes the channel after their last result.
func (r *rig) start(ctx context.Context, requests ...broker.Request) <-chan broker.Result {
	results := make(chan broker.Result, 1000)
	go func() {
		defer close(results)
		if err := r.Do(ctx, requests, func(result broker.Result) { results <- result }); err != nil {
			r.t.Error(err)
		}
	}()
	return results
}

// one returns only once Do has, which syncs the history after the result.
func (r *rig) one(request broker.Request) broker.Result {
	results := r.start(r.t.Context(), request)
	defer func() { <-results }()
	return <-results
}

func expectStatus(t testing.TB, result broker.Result, status schemas.Status) {
	t.Helper()
	if result.Status != status {
		t.Fatalf("%s: got %s (%+v), want %s", result.Target.Host, result.Status, result.Failure, status)
	}
}

func expectFailure(t testing.TB, result broker.Result, code schemas.Code) {
	t.Helper()
	if result.Failure == nil || result.Failure.Code != code {
		t.Fatalf("%s: got %s (%#v), want a failure with code %s", result.Target.Host, result.Status, result.Failure, code)
	}
}

func decode[State any](t testing.TB, encoded json.RawMessage) (state State) {
	t.Helper()
	must(t, json.Unmarshal(encoded, &state))
	return state
}

func awaitFile(t testing.TB, host *lab.Host, path string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if _, err := host.ReadFile(path); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// expectEvents compares the types of all recorded events.
func (r *rig) expectEvents(want string) {
	r.t.Helper()
	var types []string
	log, err := history.Open(r.dataDir)
	must(r.t, err)
	defer log.Close()
	must(r.t, log.Read(r.t.Context(), history.Filter{}, func(event *schemas.Event) error {
		if event.Type != schemas.Waiting { // Those depend on the speed of the machine.
			types = append(types, string(event.Type))
		}
		return nil
	}))
	if got := strings.Join(types, " "); got != want {
		r.t.Errorf("got the events %q, want %q", got, want)
	}
}
