package broker

import (
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/schemas"
)

// Queued calls each with the jobs that have not been taken off the queue: those that wait, and those that run.
func (l *Log) Queued(ctx context.Context, filter Filter, each func(*schemas.Job) error) error {
	return l.newJobs(ctx, filter, map[*link]uint64{}, func(entry Entry) error { return each(entry.Job) })
}

// newJobs passes on the jobs past each queue's sequence in seen, and moves that on.
func (l *Log) newJobs(ctx context.Context, filter Filter, seen map[*link]uint64, each func(Entry) error) error {
	for _, queue := range l.queues(ctx) {
		for more := true; more; {
			var messages []*nats.Msg
			err := queue.persist(ctx, func(ctx context.Context) (err error) {
				messages, err = queue.peekJobs(ctx, seen[queue]+1)
				return err
			})
			if err != nil && queue.shared { // An embedded one ends with its provider.
				return err
			}
			for _, message := range messages {
				subject := message.Header.Get(jetstream.SubjectHeader)
				seen[queue], _ = strconv.ParseUint(message.Header.Get(jetstream.SequenceHeader), 10, 64)
				if job, _ := parseJob(subject, seen[queue], message.Data); filter.selection().has(&job) {
					if err := each(Entry{Job: &job, subject: subject, data: message.Data}); err != nil {
						return err
					}
				}
			}
			more = len(messages) == burst
		}
	}
	return nil
}

// peekJobs reads a burst of jobs without taking them, which no consumer of a work queue can.
func (l *link) peekJobs(ctx context.Context, from uint64) (messages []*nats.Msg, err error) {
	ctx, cancel := context.WithTimeout(ctx, lastAttempt)
	defer cancel()
	inbox, err := l.conn.SubscribeSync(l.conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer unsubscribe(inbox)
	request := fmt.Appendf(nil, `{"seq":%d,"next_by_subj":%q,"batch":%d}`, from, jobsPrefix+">", burst)
	if err := l.conn.PublishRequest("$JS.API.DIRECT.GET."+jobsStream, inbox.Subject, request); err != nil {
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
			seen := map[*link]uint64{}
			if err := l.newJobs(ctx, filter, seen, tell); err != nil {
				return err
			}
			following.Go(func() (err error) {
				for err == nil && sleep(ctx, pollInterval) {
					err = l.newJobs(ctx, filter, seen, tell)
				}
				return err
			})
			return tell(Entry{CaughtUp: true})
		})
	})
	return following.Wait()
}

// Cancel stops the jobs that the filter selects, and those that follow them at once, until none is left.
// It calls each with those that it saw. On a shared queue it takes a provider's key.
func (l *Log) Cancel(ctx context.Context, filter Filter, each func(*schemas.Job)) error {
	return l.CancelOnly(ctx, filter, nil, each)
}

// CancelOnly is Cancel for those of the jobs that picks accepts, unless it is nil.
func (l *Log) CancelOnly(ctx context.Context, filter Filter, picks func(*schemas.Job) bool, each func(*schemas.Job)) error {
	seen := map[string]bool{}
	for fewest, progressed := 0, time.Now(); ; {
		left, selections := 0, []selection{}
		if picks == nil {
			selections = append(selections, filter.selection())
		}
		err := l.Queued(ctx, filter, func(job *schemas.Job) error {
			if picks != nil {
				if !picks(job) {
					return nil
				}
				selections = append(selections, selection{Host: job.Target.Host, Run: job.Run.ID, Job: job.ID})
			}
			if left++; !seen[job.ID] {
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
		} else if time.Since(progressed) > cancelPatience {
			return fmt.Errorf("%d of the jobs are still queued, and no worker has answered for them", left)
		}
		for _, queue := range l.queues(ctx) {
			for _, selected := range selections {
				queue.announce(cancelSubject, batchSignal{Jobs: &selected})
			}
		}
		if !sleep(ctx, cancelInterval) {
			return ctx.Err()
		}
	}
}
