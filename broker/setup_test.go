package broker

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"terraform.local/tfsystem/schemas"
)

func TestMain(m *testing.M) {
	if dataDir := os.Getenv(victimVariable); dataDir != "" {
		runVictim(dataDir)
	}
	goleak.VerifyTestMain(m)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newDataDir(t testing.TB) string { return filepath.Join(t.TempDir(), "data") }

func open(t testing.TB, dataDir string) *Embedded {
	t.Helper()
	e, err := OpenEmbedded(t.Context(), dataDir)
	must(t, err)
	t.Cleanup(func() { must(t, e.Close()) })
	return e
}

// serve ends each job as handle says, until the test ends or stop is called.
func serve(t testing.TB, e *Embedded, handle func(*Delivery) Ending) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		// A failing queue shows in Do.
		_ = e.Queue().Serve(ctx, func(d *Delivery) { running.Go(func() { d.Finish(handle(d)) }) })
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func succeed(*Delivery) Ending { return Ending{} }

func decodeAs[Spec schemas.Spec](encoded []byte) (schemas.Spec, error) {
	var spec Spec
	err := json.Unmarshal(encoded, &spec)
	return spec, err
}

func claim[Spec schemas.Spec](d *Delivery, repeatable bool) error {
	if _, err := d.Spec(decodeAs[Spec]); err != nil {
		return err
	}
	_, err := d.Claim(Intent{Once: !repeatable})
	return err
}

func request(spec schemas.Spec, hosts ...string) Request {
	r := Request{Action: schemas.Converge, Spec: spec}
	for _, host := range hosts {
		r.Recipients = append(r.Recipients, Recipient{Target: schemas.Target{Host: host}})
	}
	return r
}

func numbered(count int) []string {
	hosts := make([]string, count)
	for i := range hosts {
		hosts[i] = "web" + strconv.Itoa(i)
	}
	return hosts
}

func do(t testing.TB, e *Embedded, requests ...Request) (results []Result) {
	t.Helper()
	must(t, e.Client().Do(t.Context(), requests, func(result Result) { results = append(results, result) }))
	return results
}

func readHistory(ctx context.Context, dataDir string, filter Filter, each func(*schemas.Event) error) error {
	log, err := OpenLog(dataDir)
	if err != nil {
		return err
	}
	defer log.Close()
	return log.Read(ctx, filter, each)
}

func history(t testing.TB, dataDir string, filter Filter) (events []*schemas.Event) {
	t.Helper()
	must(t, readHistory(t.Context(), dataDir, filter, func(event *schemas.Event) error {
		events = append(events, event)
		return nil
	}))
	return events
}

func only(eventType schemas.EventType) Filter { return Filter{Types: []schemas.EventType{eventType}} }

// secretState is a kind's state that only the submitter may read.
type secretState struct {
	Path string `json:"path" secret:"reply"`
	Text []byte `json:"text,omitzero" secret:"reply"`
}
