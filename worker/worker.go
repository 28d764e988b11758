// Package worker takes jobs from a queue and runs them on their hosts.
package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
	"terraform.local/tfsystem/worker/internal/batch"
	"terraform.local/tfsystem/worker/internal/schedule"
	"terraform.local/tfsystem/worker/internal/sshconn"
)

// defaultLimits bound memory only. What a host can bear is its machine's concern, which counts sessions.
var defaultLimits = schedule.Limits{Least: 2, Most: 64, Total: broker.WorkerCapacity}

// ping is all done by reaching the host; see connection.ping.
var ping = jobs.ReadOnly(func(context.Context, jobs.Job, kinds.Ping) (struct{}, error) { return struct{}{}, nil })

// Config is what a worker's operator sets. The zero value is valid.
type Config struct {
	// Allow lists the hosts that the worker's own credentials serve, as globs and CIDRs.
	// Allow, SSHConfig and SudoPassword count only on a shared queue.
	Allow []string
	// SSHConfig is the worker's SSH client configuration: by default its account's and the system's.
	SSHConfig    string
	SudoPassword string
	// CacheDir, if set, is where an embedded worker leaves later ones what spares them a refused login. It holds no secret.
	CacheDir string
	// MaxJobs, if set, caps the jobs that run at once on all hosts together.
	MaxJobs int
	// Log, if set, gets a line for each job.
	Log      *slog.Logger
	Observer Observer
}

// Validate finds the mistakes that Run would refuse, so that they can be told before a queue is joined.
func (c Config) Validate() error {
	if c.MaxJobs < 0 {
		return errors.New("the most jobs at once cannot be negative")
	}
	if c.SSHConfig != "" {
		if err := sshconn.CheckConfigFile(c.SSHConfig); err != nil {
			return fmt.Errorf("the SSH client configuration: %w", err)
		}
	}
	_, err := sshconn.ParseAllowed(c.Allow)
	return err
}

// Run is Config.Run with nothing set.
func Run(ctx context.Context, queue *broker.Queue, kinds []jobs.Kind) error {
	return Config{}.Run(ctx, queue, kinds)
}

// Run works on the queue until ctx ends, which is no error, or the queue
// fails. Before it returns it stops the jobs that it holds, records how each
// ended and closes its connections.
func (c Config) Run(ctx context.Context, queue *broker.Queue, kinds []jobs.Kind) error {
	if err := c.Validate(); err != nil {
		return err
	}
	hosts, err := newHosts(queue, c)
	if err != nil {
		return err
	}
	w := &worker{
		queue: queue, kinds: map[string]jobs.Kind{ping.Name: ping}, hosts: hosts, sudoPassword: c.SudoPassword,
		log: c.Log, observer: cmp.Or[Observer](c.Observer, noObserver{}), surveys: newSurveyRoom(),
	}
	defer w.hosts.close()
	for _, kind := range kinds {
		w.kinds[kind.Name] = kind
	}
	limits := defaultLimits
	if c.MaxJobs > 0 {
		// Each host has only a few jobs in line for a slot, so hosts take turns.
		w.capacity, limits.Total = make(chan struct{}, c.MaxJobs), min(2*c.MaxJobs, limits.Total)
	}
	w.observer.Started(w.hosts.load)
	scheduler := schedule.New(limits)
	defer scheduler.Wait()
	return queue.Serve(ctx, func(delivery *broker.Delivery) { scheduler.Add(delivery.Context(), w.task(delivery)) })
}

type worker struct {
	kinds        map[string]jobs.Kind
	hosts        *hosts
	handoff      schedule.Handoff
	hostLocks    schedule.HostLocks
	lines        batch.Lines
	queue        *broker.Queue
	submitters   submitters
	sudoPassword string
	// capacity has room for the jobs that may run at once, and is nil if there is no cap.
	capacity chan struct{}
	surveys  surveyRoom
	log      *slog.Logger
	observer Observer
}

func (w *worker) task(delivery *broker.Delivery) schedule.Task {
	job := &delivery.Job
	host := job.Target.Host + " " + job.Target.Address
	reservation, ticket := w.handoff.Reserve(host), w.hostLocks.Enqueue(host, isReboot(job))
	task := schedule.Task{Host: host, Run: func() { w.work(delivery, reservation, ticket) }}
	// The host's locks keep changes apart. Queueing them here as well keeps
	// them in order, and those that wait from taking the room of other paths.
	// A reboot must not fall behind there, since later jobs wait for it in that room.
	if job.Action == schemas.Converge && !w.kinds[job.Kind].RunsOnce && !isReboot(job) {
		task.Key = job.Key
	}
	// The resources that one Terraform applies at once have no order, and must meet at their lock to form a batch.
	if w.kinds[job.Kind].Edits && job.SealedResource != nil && job.Session != "" {
		task.Group = job.Session
	}
	return task
}
