package history

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
)

// pollInterval is how often a follower looks for what cannot be subscribed to.
const pollInterval = 100 * time.Millisecond

// Workers lists the workers that are running.
func (l *Log) Workers(ctx context.Context) ([]schemas.Worker, error) { return l.source.workers(ctx) }

// Queued calls each with the jobs that have not been taken off the queue: those that wait, and those that run.
func (l *Log) Queued(ctx context.Context, filter Filter, each func(*schemas.Job) error) error {
	return l.newJobs(ctx, filter, map[*natsconn.Conn]uint64{}, func(entry Entry) error { return each(entry.Job) })
}

// newJobs passes on the jobs past each queue's sequence in seen, and moves that on.
func (l *Log) newJobs(ctx context.Context, filter Filter, seen map[*natsconn.Conn]uint64, each func(Entry) error) error {
	for _, queue := range l.source.conns() {
		for more := true; more; {
			messages, err := l.source.peek(ctx, queue, seen[queue]+1)
			if err != nil {
				return err
			}
			for _, message := range messages {
				subject := message.Header.Get(jetstream.SubjectHeader)
				seen[queue], _ = strconv.ParseUint(message.Header.Get(jetstream.SequenceHeader), 10, 64)
				if job, _ := wire.ParseJob(subject, seen[queue], message.Data); filter.hasJob(&job) {
					if err := each(Entry{Job: &job, Subject: subject, Data: message.Data}); err != nil {
						return err
					}
				}
			}
			more = len(messages) == natsconn.Burst
		}
	}
	return nil
}

// peekJobs reads a burst of jobs without taking them, which no consumer of a work queue can.
func peekJobs(ctx context.Context, conn *natsconn.Conn, from uint64) (messages []*nats.Msg, err error) {
	ctx, cancel := context.WithTimeout(ctx, natsconn.MaxTimeout)
	defer cancel()
	inbox, err := conn.NATS.SubscribeSync(conn.NATS.NewInbox())
	if err != nil {
		return nil, err
	}
	defer natsconn.Unsubscribe(inbox)
	request := fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q,"batch":%d}`, from, wire.JobsPrefix+">", natsconn.Burst)
	if err := conn.NATS.PublishRequest("$JS.API.DIRECT.GET."+wire.JobsStream, inbox.Subject, request); err != nil {
		return nil, err
	}
	for {
		message, err := inbox.NextMsgWithContext(ctx)
		if err != nil || message.Header.Get(jetstream.SequenceHeader) == "" {
			return messages, err
		}
		messages = append(messages, message)
	}
}

// Follow calls each with the events and the unfinished jobs, and then with
// those that come, until ctx ends or it returns an error. Calls do not overlap.
func (l *Log) Follow(ctx context.Context, filter Filter, each func(Entry) error) error {
	following, ctx := errgroup.WithContext(ctx)
	var mu sync.Mutex
	var failed error
	tell := func(entry Entry) error {
		mu.Lock()
		defer mu.Unlock()
		if failed == nil {
			failed = each(entry)
		}
		return failed
	}
	following.Go(func() error {
		return l.entries(ctx, filter, tell, func() error {
			seen := map[*natsconn.Conn]uint64{}
			if err := l.newJobs(ctx, filter, seen, tell); err != nil {
				return err
			}
			following.Go(func() (err error) {
				for err == nil && wait.Sleep(ctx, pollInterval) {
					err = l.newJobs(ctx, filter, seen, tell)
				}
				return err
			})
			return tell(Entry{CaughtUp: true})
		})
	})
	return following.Wait()
}

// Cancel stops the jobs that the filter selects and picks accepts, until none is left, and calls each with those that it saw.
// If picks is nil, it also stops those that follow them at once. On a shared queue it takes a provider's key.
func (l *Log) Cancel(ctx context.Context, filter Filter, picks func(*schemas.Job) bool, each func(*schemas.Job)) error {
	if picks == nil && filter.Key != "" { // A signal cannot name a key.
		picks = filter.hasJob
	}
	seen := map[string]bool{}
	for fewest, progressed := 0, time.Now(); ; {
		left, selections := 0, []wire.Selection{}
		if picks == nil {
			selections = append(selections, filter.selection())
		}
		err := l.Queued(ctx, filter, func(job *schemas.Job) error {
			if picks != nil {
				if !picks(job) {
					return nil
				}
				selections = append(selections, wire.Selection{Host: job.Target.Host, Run: job.Run.ID, Job: job.ID})
			}
			left++
			if !seen[job.ID] {
				seen[job.ID], progressed = true, time.Now()
				each(job)
			}
			return nil
		})
		if err != nil || left == 0 {
			return err
		}
		if left != fewest {
			fewest, progressed = left, time.Now()
		} else if time.Since(progressed) > wire.CancelTimeout {
			return fmt.Errorf("%d of the jobs are still queued, and no worker has stopped them; check that their pools have workers", left)
		}
		for _, queue := range l.source.conns() {
			for _, selected := range selections {
				queue.Announce(wire.CancelSubject, wire.BatchSignal{Jobs: &selected})
			}
		}
		if !wait.Sleep(ctx, wire.CancelInterval) {
			return ctx.Err()
		}
	}
}
