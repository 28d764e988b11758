// Package rig lets a test run jobs on a lab host, through an embedded broker and a worker of its own.
package rig

import (
	"context"
	"os"
	"path/filepath"
	"testing"
	"time"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/embedded"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/deploy/lab"
	"terraform.local/tfsystem/deploy/lab/labtest"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/jobs/all"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker"
)

// These let the tests of jobs, which may not import broker, name its types.
type (
	// Request is a job to submit.
	Request = broker.Request
	// Result is how a job ended.
	Result = broker.Result
)

// Rig is a host, the broker and worker that serve it, and an account to log in as. Copies share all but T and the account.
type Rig struct {
	T    testing.TB
	Host *lab.Host
	// DataDir holds all that the broker stores.
	DataDir string

	client *broker.Client
	login  broker.Recipient
}

// Start returns a rig that lasts as long as the test. Its jobs log in as deploy and use sudo.
// The worker has every kind; one of extra takes the place of the kind of its name.
func Start(t testing.TB, options lab.Options, extra ...jobs.Kind) Rig {
	t.Helper()
	r := Rig{T: t, Host: labtest.Host(t, options), DataDir: filepath.Join(t.TempDir(), "data")}
	server, err := embedded.Open(t.Context(), r.DataDir)
	r.Must(err)
	r.client = server.Client()

	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- worker.Run(ctx, server.Queue(), append(all.Kinds(), extra...)) }()
	t.Cleanup(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
		if err := server.Close(); err != nil {
			t.Error(err)
		}
	})

	r.login.Access = &schemas.Access{SSH: schemas.SSH{
		Login:      schemas.Login{PrivateKeyFile: r.Host.KeyFile, Agent: new(false)},
		ConfigFile: os.DevNull, KnownHostsFile: filepath.Join(t.TempDir(), "known_hosts"),
	}}
	if options.Flavor == lab.VM {
		r.login.Access.SSH.ConnectTimeout = schemas.Duration(2 * time.Minute)
	}
	r = r.As("deploy")
	r.login.Target.Sudo = true
	return r
}

// OnEachFlavor runs a parallel test on Debian and on BusyBox, each with a rig of its own. make test-hosts adds those with other utilities.
func OnEachFlavor(t *testing.T, test func(r Rig, flavor lab.Flavor)) {
	t.Parallel()
	flavors := []lab.Flavor{lab.Debian, lab.BusyBox}
	if lab.Everywhere() {
		flavors = append(flavors, lab.Current, lab.RedHat)
	}
	for _, flavor := range flavors {
		t.Run(flavor.String(), func(t *testing.T) {
			t.Parallel()
			test(Start(t, lab.Options{Flavor: flavor}), flavor)
		})
	}
}

// As returns a copy whose jobs log in as user, without sudo.
func (r Rig) As(user string) Rig {
	r.login.Target = schemas.Target{Host: user + "@" + r.Host.Endpoint()}
	return r
}

// For returns a copy that reports to a subtest.
func (r Rig) For(t testing.TB) Rig {
	r.T = t
	return r
}

// Request returns a job for the rig's host and account.
func (r Rig) Request(action schemas.Action, spec schemas.Spec) Request {
	return Request{Action: action, Spec: spec, Recipients: []broker.Recipient{r.login}}
}

// DoAll submits the jobs together, and returns their results in the order in which they ended.
func (r Rig) DoAll(requests ...Request) []Result {
	r.T.Helper()
	var results []Result
	r.Must(r.client.Do(r.T.Context(), requests, func(result Result) { results = append(results, result) }))
	if len(results) != len(requests) {
		r.T.Fatalf("%d jobs gave %d results", len(requests), len(results))
	}
	return results
}

// Do runs one job.
func (r Rig) Do(request Request) Result {
	r.T.Helper()
	return r.DoAll(request)[0]
}

// Observe runs one observe job.
func (r Rig) Observe(spec schemas.Spec) Result {
	r.T.Helper()
	return r.Do(r.Request(schemas.Observe, spec))
}

// Converge runs one converge job.
func (r Rig) Converge(spec schemas.Spec) Result {
	r.T.Helper()
	return r.Do(r.Request(schemas.Converge, spec))
}

// Events returns the history so far.
func (r Rig) Events() (events []schemas.Event) {
	r.T.Helper()
	log, err := history.Open(r.DataDir)
	r.Must(err)
	defer log.Close()
	r.Must(log.Read(r.T.Context(), history.Filter{}, func(event *schemas.Event) error {
		events = append(events, *event)
		return nil
	}))
	return events
}
