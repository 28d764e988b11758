package history_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/history"
	"terraform.local/tfsystem/broker/history/state"
	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/store"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
	"terraform.local/tfsystem/broker/server"
	"terraform.local/tfsystem/deploy/lab/scenario"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/field"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/schemas/lists"
)

const secret = "leaked-MARKER"

// leak puts a command's text wherever a job can. A job for the host "slow" runs until it is canceled.
func leak(d *broker.Delivery) broker.Ending {
	switch {
	case d.Job.Target.Host == "slow":
		return stall(d)
	case d.Job.Action == schemas.Observe:
		return broker.Ending{Drift: []schemas.Drift{"has " + secret}}
	case d.Job.Kind == "file":
		return broker.Ending{Changed: true, Err: bt.Claim[kinds.File](d, true)}
	case d.Job.Kind == "record":
		return broker.Ending{Err: bt.Claim[schemas.Record](d, true)}
	case d.Job.Kind == "file_line":
		return broker.Ending{Changed: true, Err: bt.Claim[kinds.Line](d, true)}
	}
	if err := bt.Claim[kinds.Command](d, false); err != nil {
		return broker.Ending{Err: err}
	}
	d.Record(schemas.Stdout, []byte(secret))
	return broker.Ending{Drift: []schemas.Drift{secret}, After: struct{ Said string }{secret}, Err: schemas.Failf(schemas.CodeExit, secret)}
}

func leakingCommand(host string) broker.Request {
	return bt.Request(kinds.Command{Command: secret + " --now", Sensitive: new(false)}, host)
}

// largeFile has content that goes to the object store.
func largeFile(word string, hosts ...string) broker.Request {
	return bt.Request(kinds.File{Path: "/etc/app.conf", Content: new(field.Content(strings.Repeat(word, 2000)))}, hosts...)
}

// An eraseSite runs jobs with leak. Its embedded history is in use only while they run.
type eraseSite struct {
	*testing.T
	log *history.Log
	dir string
	// cluster and client are nil for an embedded history.
	cluster *bt.Cluster
	client  *broker.Client
}

func newEraseSite(t *testing.T, shared bool) (s *eraseSite) {
	var err error
	if s = (&eraseSite{T: t}); shared {
		s.cluster = bt.NewCluster(t, 1, 0)
		s.cluster.Join("", leak)
		s.dir, s.client = s.cluster.Configs[0].Dir, s.cluster.Connect()
		s.log, err = history.Connect(t.Context(), s.cluster.Remote(keys.Broker))
	} else {
		s.dir = bt.NewDataDir(t)
		s.log, err = history.Create(s.dir)
	}
	bt.Must(t, err)
	t.Cleanup(s.log.Close)
	return s
}

func dialBroker(c *bt.Cluster) *natsconn.Conn {
	conn, err := natsconn.Dialer(c.Remote(keys.Broker)).Dial(keys.Broker)
	bt.Must(c.T, err)
	c.T.Cleanup(conn.Close)
	conn.Events, err = conn.Stream(c.T.Context(), wire.EventsStream)
	bt.Must(c.T, err)
	return conn
}

// run runs requests one after the other, and returns the names of their jobs.
func (s *eraseSite) run(requests ...broker.Request) (jobs []history.JobName) {
	s.Helper()
	client := s.client
	if client == nil {
		e := bt.Open(s, s.dir)
		defer func() { bt.Must(s, e.Close()) }()
		defer bt.Serve(s, e, leak)()
		client = e.Client()
	}
	for _, request := range requests {
		for result := range bt.Submit(s.T, client, request) {
			filter := history.Filter{Job: result.Job}
			jobs = append(jobs, history.JobName{ID: result.Job, Host: result.Target.Host, Run: read(s.T, s.log, filter)[0].Run.ID})
			bt.Eventually(s.T, "the job leaves the queue", func() bool {
				return s.log.Queued(s.Context(), filter, func(*schemas.Job) error { return errors.New("queued") }) == nil
			})
		}
	}
	return jobs
}

func (s *eraseSite) plan(jobs ...history.JobName) *history.ErasePlan {
	s.Helper()
	plan, err := s.log.PlanErase(s.Context(), jobs)
	bt.Must(s, err)
	return plan
}

func (s *eraseSite) erase(jobs ...history.JobName) *history.ErasePlan {
	s.Helper()
	plan := s.plan(jobs...)
	cleared, err := plan.Apply(s.Context())
	if err != nil || len(cleared) != 1 {
		s.Fatalf("cleared %v: %v", cleared, err)
	}
	return plan
}

// facts are what no erase may change, in the order of the history.
func (s *eraseSite) facts() (lines []string) {
	for _, event := range read(s.T, s.log, history.Filter{Types: state.Types}) {
		line := fmt.Sprint(event.Type, event.Time, event.Job, event.Run, event.Host, event.Kind, event.Action, event.Worker)
		if event.Outcome != nil {
			line += fmt.Sprint(event.Outcome.Status, len(event.Outcome.Drift) > 0)
		}
		lines = append(lines, line)
	}
	return lines
}

func (s *eraseSite) expectFacts(want []string) {
	s.Helper()
	if got := s.facts(); !slices.Equal(got, want) {
		s.Fatalf("the history has\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func (s *eraseSite) filesWith(marker string) string {
	s.Helper()
	for {
		if files, err := scenario.FindMarker(marker, s.dir); !errors.Is(err, os.ErrNotExist) {
			bt.Must(s, err)
			return strings.Join(files, "\n")
		}
	}
}

func (s *eraseSite) expectOnDisk(want bool, markers ...string) {
	s.Helper()
	for _, marker := range markers {
		if files := s.filesWith(marker); (files != "") != want {
			s.Errorf("%q is in the files [%s]; want it in any: %v", marker, files, want)
		}
	}
}

func (s *eraseSite) claimOf(job history.JobName) *schemas.Claim {
	return read(s.T, s.log, history.Filter{Job: job.ID, Types: []schemas.EventType{schemas.Claimed}})[0].Claim
}

// traces are a piece of a job's sealed spec, and the keyed digests that it has.
func (s *eraseSite) traces(job history.JobName) []string {
	claim := s.claimOf(job)
	box, err := s.log.Recall(s.Context(), claim.SealedSpec)
	bt.Must(s, err)
	var spec struct{ Content, Line string }
	bt.Must(s, json.Unmarshal(claim.Spec, &spec))
	return lists.Without([]string{string(box.Data[30:60]), claim.SealedSpec.Object, spec.Content, spec.Line}, []string{""})
}

func (s *eraseSite) export() *bytes.Buffer {
	var export bytes.Buffer
	_, err := s.log.Export(s.Context(), history.Filter{}, &export)
	bt.Must(s, err)
	return &export
}

func (s *eraseSite) steps(host string) []state.Step {
	var fold state.Fold
	bt.Must(s, s.log.Read(s.Context(), history.Filter{Types: state.Types}, fold.Add))
	return fold.At(host, time.Time{}).Steps()
}

func TestEraseLeavesFactsAndNoBytes(t *testing.T) {
	onBoth(t, func(t *testing.T, shared bool) {
		s, look := newEraseSite(t, shared), largeFile("new", "web")
		look.Action = schemas.Observe
		jobs := s.run(largeFile("old", "web"), leakingCommand("web"), largeFile("new", "web", "db"), look, largeFile("other", "mail"))
		slices.SortStableFunc(jobs[2:4], func(a, b history.JobName) int { return strings.Compare(b.Host, a.Host) })
		old, command, onWeb, onDB, other := jobs[0], jobs[1], jobs[2], jobs[3], jobs[5]
		facts, before, content := s.facts(), s.export(), s.traces(onWeb)
		s.expectOnDisk(true, append(content, secret)...)

		if plan := s.erase(command, onWeb); plan.Jobs != 2 || plan.Reads != 1 || len(plan.Copies) != 1 ||
			plan.Copies[0].JobName != onDB || !slices.Contains(plan.Copies[0].Same, "content") {
			t.Errorf("the plan is %+v", plan)
		}
		s.expectOnDisk(false, secret)
		s.expectFacts(facts)
		if steps := s.steps("web"); len(steps) != 1 || !steps[0].Erased() || steps[0].Sealed.ID == old.ID || !slices.Contains(steps[0].Blockers, "content") {
			t.Errorf("a replay would take the steps %+v", steps)
		}
		if !slices.Equal(s.traces(onDB), content) {
			t.Error("another job has lost the content that it shared")
		}
		if plan := s.erase(onWeb); plan.ErasedBefore != 1 || len(plan.Copies) != 1 {
			t.Errorf("the second plan is %+v", plan)
		}

		if plan := s.erase(onDB); plan.Copies != nil {
			t.Errorf("the copies are %+v", plan.Copies)
		}
		if added, err := s.log.Import(t.Context(), before); added != 0 || err != nil {
			t.Errorf("an older export added %d events: %v", added, err)
		}
		s.expectOnDisk(false, append(content, secret)...)
		s.expectOnDisk(true, append(s.traces(old), s.traces(other)...)...)
		s.expectFacts(facts)

		moved := newEraseSite(t, !shared)
		_, err := moved.log.Import(t.Context(), s.export())
		bt.Must(t, err)
		moved.expectFacts(facts)

		_, err = s.log.Prune(t.Context(), func(event *schemas.Event) bool { return event.Job == command.ID })
		bt.Must(t, err)
		s.expectFacts(slices.DeleteFunc(facts, func(line string) bool { return strings.Contains(line, command.ID) }))
	})
}

func TestErasedJobsStillSupersede(t *testing.T) {
	onBoth(t, func(t *testing.T, shared bool) {
		s := newEraseSite(t, shared)
		line := func(ensure schemas.Ensure) broker.Request {
			return bt.Request(kinds.Line{Path: "/etc/hosts", Line: "password=1", Ensure: ensure}, "web")
		}
		jobs := s.run(line(schemas.Present), line(schemas.Absent))
		_, digest, _ := schemas.CutThing(s.claimOf(jobs[0]).Effects[0].Thing, "line")
		goingOn := history.Filter{Types: []schemas.EventType{schemas.Claimed}, Cursor: &history.Cursor{}}
		read(t, s.log, goingOn)
		for _, job := range slices.Backward(jobs) {
			s.expectOnDisk(true, digest)
			s.erase(job)
			// Otherwise tfsystem drift would go on sending the sealed spec.
			if news := read(t, s.log, goingOn); !slices.ContainsFunc(news, func(e *schemas.Event) bool { return e.Job == job.ID && e.Claim.SealedSpec == nil }) {
				t.Errorf("a reader that goes on gets %v", news)
			}
			if steps := s.steps("web"); len(steps) != 1 || steps[0].Verb != schemas.Removes || !steps[0].Erased() {
				t.Errorf("a replay would take the steps %+v", steps)
			}
		}
		s.expectOnDisk(false, digest)
	})
}

func TestAnErasedJobStillEndsTheManagementOfAResource(t *testing.T) {
	t.Parallel()
	s := newEraseSite(t, false)
	forget := s.run(bt.Request(schemas.Record{Op: schemas.Forget, ID: "gone", Spare: []string{secret}}, "web"))[0]
	s.erase(forget)
	if spec := string(s.claimOf(forget).Spec); spec != `{"op":"forget","id":"gone"}` {
		t.Errorf("its spec is %s", spec)
	}
}

// TestEraseOnAQueueInUse also has the copies that only a shared queue makes.
func TestEraseOnAQueueInUse(t *testing.T) {
	t.Parallel()
	s := newEraseSite(t, true)
	conn := dialBroker(s.cluster)
	publish := func(subject, data string, expires time.Time) {
		bt.Must(t, conn.Publish(t.Context(), conn.EventMessage(subject, schemas.Printed, []byte(data), expires)))
	}
	publish(wire.ChunkSubject(wire.ContentBucket, "loser"), "second copy of "+secret, time.Time{})
	const expired = wire.EventsPrefix + "web.outcome.run.session.read"
	publish(expired, secret, time.Now())

	running := bt.Submit(t, s.client, bt.Request(kinds.Ping{}, "slow"))
	expectQueued(t, s.log, 1)
	var slow history.JobName
	bt.Must(t, s.log.Queued(t.Context(), history.Filter{}, func(job *schemas.Job) error {
		slow = history.JobName{ID: job.ID, Host: job.Target.Host, Run: job.Run.ID}
		return nil
	}))

	// This provider goes without removing its upload.
	ended := s.cluster.Connect()
	_, err := ended.Upload(t.Context(), strings.NewReader("large"))
	bt.Must(t, err)
	s.client = ended
	jobs := s.run(leakingCommand("web"), leakingCommand("pruned"), largeFile("kept", "db"))
	_, err = s.log.Prune(t.Context(), func(event *schemas.Event) bool { return event.Host == "pruned" })
	bt.Must(t, err)
	bt.Eventually(t, "the read expires", func() bool {
		last, err := conn.Last(t.Context(), conn.Events, expired)
		return last == nil && err == nil
	})
	for _, stream := range []string{wire.JobsStream, wire.EventsStream, wire.ContentBucket} {
		if files := s.filesWith(secret); !strings.Contains(files, stream) {
			t.Fatalf("the secret is not in %s, but in\n%s", stream, files)
		}
	}
	s.expectOnDisk(true, "Msg-Id: "+jobs[0].ID)

	facts := s.facts()
	cutShort(s, conn, jobs[0], func() { s.expectFacts(facts) })
	_, err = s.plan(jobs[0]).Apply(t.Context())
	bt.ExpectError(t, err, "1 of the stored uploads")
	ended.Close()
	consumers := conn.Events.ConsumerNames(t.Context())
	for name := range consumers.Name() { // They would expire in half a minute.
		_ = conn.Events.DeleteConsumer(t.Context(), name)
	}
	_, err = s.plan(jobs[0]).Apply(t.Context())
	bt.Must(t, err)
	if left, err := conn.Transit.List(t.Context()); left != nil || err != nil {
		t.Errorf("in transit: %v, %v", left, err)
	}
	if plan := s.erase(slow); !slices.Equal(plan.Unfinished, []history.JobName{slow}) {
		t.Errorf("the plan is %+v", plan)
	}
	s.expectOnDisk(false, secret, "Msg-Id: "+jobs[0].ID)

	// Without its index, the server checks every record as it starts.
	s.cluster.Stop(0)
	indexes, _ := filepath.Glob(filepath.Join(s.dir, "jetstream/*/streams/*/msgs/index.db"))
	for _, index := range indexes {
		bt.Must(t, os.Remove(index))
	}
	s.cluster.Start(0)
	s.expectFacts(facts)
	s.expectOnDisk(true, s.traces(jobs[2])...)
	bt.Must(t, s.log.Cancel(t.Context(), history.Filter{Host: "slow"}, nil, func(*schemas.Job) {}))
	if result := <-running; result.Job != slow.ID {
		t.Errorf("the job that ran meanwhile ended as %+v", result)
	}
}

func TestAnErasedOutcomeIsNoAnswerToItsSubmitter(t *testing.T) {
	t.Parallel()
	s := newEraseSite(t, true)
	conn := dialBroker(s.cluster)
	results := bt.Submit(t, s.client, bt.Request(kinds.Ping{}, "slow"))
	expectQueued(t, s.log, 1)
	bt.Must(t, s.log.Queued(t.Context(), history.Filter{}, func(job *schemas.Job) error {
		event := wire.NewEvent(job, schemas.Finished, "")
		event.Outcome, event.Erased = &schemas.Outcome{Status: schemas.Unchanged}, &schemas.Erasure{Time: event.Time}
		return conn.Record(t.Context(), job, &event, false)
	}))
	bt.ExpectFailure(t, (<-results).Failure, schemas.CodeUnknown, "was erased")
}

// cutShort stops an erase after its first write, then another after its second, and so on. After each, the job must still refuse a second claim.
func cutShort(s *eraseSite, conn *natsconn.Conn, job history.JobName, check func()) {
	claims := wire.EventFilter(job.Host, string(schemas.Claimed), job.Run, "", job.ID)
	for limit := int32(1); limit <= 10; limit++ {
		ctx, stop := context.WithCancel(s.Context())
		var writes atomic.Int32
		watching, err := conn.NATS.Subscribe(">", func(message *nats.Msg) {
			if wrote := message.Header.Get(wire.PlaceHeader) != "" || strings.Contains(message.Subject, "MSG.DELETE"); wrote && writes.Add(1) == limit {
				stop()
			}
		})
		plan := s.plan(job)
		bt.Must(s, errors.Join(err, conn.NATS.Flush()))
		_, _ = plan.Apply(ctx) // It may be quicker than the stop.
		stop()
		natsconn.Unsubscribe(watching)
		check()
		if claim, err := conn.Last(s.Context(), conn.Events, claims); claim == nil {
			s.Fatalf("after %d writes the job has no claim: %v", limit, err)
		}
	}
}

func TestEraseOfAnEmbeddedHistoryFindsEveryFile(t *testing.T) {
	t.Parallel()
	s := newEraseSite(t, false)
	jobs, folder := s.run(leakingCommand("web"), largeFile("kept", "web")), filepath.Join(s.dir, "history")
	facts := s.facts()
	expectRefusal := func(text string) {
		t.Helper()
		_, err := s.plan(jobs[0]).Apply(t.Context())
		bt.ExpectError(t, err, text)
	}
	e := bt.Open(t, s.dir)
	expectRefusal("in use by a plan or an apply")
	bt.Must(t, e.Close())
	_, remove, err := store.NewCopy(folder)
	bt.Must(t, err)
	expectRefusal("tfsystem serve is running")
	remove()

	segments, _ := filepath.Glob(filepath.Join(folder, "archive", "*.db"))
	original, err := os.ReadFile(segments[0])
	bt.Must(t, err)
	s.erase(jobs[0])
	// Killed processes leave these. The order of two files decides which of them a reader goes by.
	for _, left := range []string{"archive/0-0.db", "archive/zz-0.db", "archive/a.draft", "run-a.old/file", "served-a/file"} {
		bt.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(folder, left)), 0o700))
		bt.Must(t, os.WriteFile(filepath.Join(folder, left), original, 0o600))
		s.expectOnDisk(true, secret)
		s.erase(jobs[0])
		s.expectOnDisk(false, secret)
		s.expectFacts(facts)
	}
}

func TestEraseOnOtherServersOverwritesAndSaysWhatIsLeft(t *testing.T) {
	t.Parallel()
	ours, set := newEraseSite(t, false), keys.Set(filepath.Join(t.TempDir(), "keys"))
	jobs := ours.run(leakingCommand("web"), largeFile("leaked", "web"), largeFile("kept", "db"))
	bt.Must(t, set.Create(false))
	accounts, err := server.AccountsConfig(set.Folder(keys.Broker), server.DefaultAccount)
	bt.Must(t, err)
	s := &eraseSite{T: t, dir: t.TempDir()}
	options := &natsd.Options{NoSigs: true, JetStream: true, StoreDir: s.dir, Host: "127.0.0.1", Port: natsd.RANDOM_PORT}
	bt.Must(t, options.ProcessConfigString("accounts {\n"+accounts+"}\n"))
	node, err := natsd.NewServer(options)
	bt.Must(t, err)
	node.Start()
	defer node.WaitForShutdown()
	defer node.Shutdown()
	bt.Eventually(t, "the server listens", func() bool { return node.ReadyForConnections(time.Second) })
	connect := func(role keys.Role) {
		s.log, err = history.Connect(t.Context(), broker.Remote{URL: node.ClientURL(), Keys: set.Folder(role)})
		bt.Must(t, err)
		t.Cleanup(s.log.Close)
	}
	bt.Must(t, server.SetUp(t.Context(), broker.Remote{URL: node.ClientURL(), Keys: set.Folder(keys.Broker)}, server.Layout{MaxJobs: 1}))
	connect(keys.Broker)
	_, err = s.log.Import(t.Context(), ours.export())
	bt.Must(t, err)
	traces := []string{s.traces(jobs[1])[0], secret}

	for _, role := range []keys.Role{keys.Auditor, keys.Provider} {
		connect(role)
		_, err = s.plan(jobs[:2]...).Apply(t.Context())
		bt.ExpectError(t, err, "the broker's to prune, erase")
	}
	s.expectOnDisk(true, traces...)
	connect(keys.Broker)
	if cleared, err := s.plan(jobs[:2]...).Apply(t.Context()); cleared != nil || !errors.Is(err, history.ErrOwnServers) {
		t.Errorf("cleared %v: %v", cleared, err)
	}
	s.expectOnDisk(false, traces...)
	s.expectFacts(ours.facts())
}

// processorTime is that of this process, which has the nodes in it.
func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	bt.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// BenchmarkErase erases one job of a history of 100,000 events, and times the whole of that but for choosing the job.
func BenchmarkErase(b *testing.B) {
	const events, names = 100_000, 1000
	change := sampleChange(b)
	measure := func(b *testing.B, log *history.Log, err error) {
		bt.Must(b, err)
		defer log.Close()
		var jobs []history.JobName
		bt.Must(b, log.Read(b.Context(), history.Filter{Host: "web500.example.com", Types: []schemas.EventType{schemas.Finished}}, func(event *schemas.Event) error {
			jobs = append(jobs, history.JobName{ID: event.Job, Host: event.Host, Run: event.Run.ID})
			return nil
		}))
		var planning time.Duration
		used := processorTime(b)
		for b.Loop() {
			began := time.Now()
			plan, err := log.PlanErase(b.Context(), jobs[:1])
			bt.Must(b, err)
			planning += time.Since(began)
			if _, err := plan.Apply(b.Context()); err != nil || plan.Jobs != 1 {
				b.Fatalf("erased %d jobs: %v", plan.Jobs, err)
			}
			jobs = jobs[1:]
		}
		b.ReportMetric(planning.Seconds()/float64(b.N), "reading-s/op")
		b.ReportMetric((processorTime(b)-used).Seconds()/float64(b.N), "cpu-s/op")
	}
	b.Run("embedded", func(b *testing.B) {
		const runs = 10
		dataDir := bt.NewDataDir(b)
		log, err := history.Create(dataDir)
		bt.Must(b, err)
		for run, jobs := 0, events/runs/len(change); run < runs; run++ {
			node, err := store.Open(b.Context(), filepath.Join(dataDir, "history"), nil)
			bt.Must(b, err)
			repeatChange(b, node.Conn, change, run*jobs, jobs, names)
			bt.Must(b, node.Close(b.Context()))
		}
		measure(b, log, nil)
	})
	b.Run("three-nodes", func(b *testing.B) {
		c := bt.NewCluster(b, 3, 0)
		repeatChange(b, dialBroker(c), change, 0, events/len(change), names)
		log, err := history.Connect(b.Context(), c.Remote(keys.Broker))
		measure(b, log, err)
	})
}
