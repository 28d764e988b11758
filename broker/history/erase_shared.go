package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/scrub"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

// ErrOwnServers says that an erase has done all that NATS itself can, which leaves copies.
var ErrOwnServers = errors.New("the events and their content are deleted and overwritten, but these servers are no tfsystem brokers of this release, and cannot be asked to clear their disks. " +
	"Copies stay in the files of SYSTEM_JOBS and SYSTEM_TRANSIT, in reads that have expired and events that were pruned, and in each node's Raft logs, " +
	"until NATS reuses the space; see Erasing in the guide to secrets")

// sharedEraser replaces events in a stream that is in use, and then has each node clear its disk.
type sharedEraser struct {
	shared
	// queue is as it was before the survey.
	queue *jetstream.StreamInfo
	how   natsconn.Deletion
}

func (s shared) newEraser() eraser { return &sharedEraser{shared: s} }

func (e *sharedEraser) info(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	stream, err := e.conn.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}

func (e *sharedEraser) survey(ctx context.Context, each func(Entry) error) (err error) {
	if e.queue, err = e.info(ctx, wire.JobsStream); err != nil {
		return err
	}
	events, err := e.info(ctx, wire.EventsStream)
	if err != nil {
		return err
	}
	all, last := Filter{}.feed(1), uint64(0)
	err = e.scan(ctx, all, func(entry Entry) error {
		last = entry.sequence
		return each(entry)
	}, nil)
	if err != nil {
		return err
	}
	// The scan may have been of a node that lags.
	for message, err := range e.conn.Walk(ctx, e.conn.Events, all.Subjects[0], last+1) {
		if err != nil || message.Sequence > events.State.LastSeq {
			return err
		}
		entry, err := parseMessage(message)
		if err == nil {
			err = each(entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *sharedEraser) erase(ctx context.Context, plan *ErasePlan) (cleared []string, err error) {
	scrubs, err := scrub.Offered(ctx, e.conn)
	if err != nil {
		return nil, err
	}
	if !scrubs {
		e.how = natsconn.Overwrite
	}
	// The objects go first, since only the claims say which they are.
	inUse, err := e.eraseObjects(ctx, plan)
	if err == nil {
		err = e.replaceEvents(ctx, plan)
	}
	if err != nil {
		return nil, err
	}
	if scrubs {
		cleared, err = scrub.Everywhere(ctx, e.conn)
	} else {
		err = ErrOwnServers
	}
	if inUse > 0 {
		return nil, errors.Join(err, fmt.Errorf("%d of the stored uploads may be copies, and may still be needed by a run; let the runs that are under way end. "+
			"Those that a killed provider of release 0.1.0 has left expire after 48 hours", inUse))
	}
	return cleared, err
}

// replaceEvents takes the reads first: if it is cut short, only the chosen jobs tell which those are.
func (e *sharedEraser) replaceEvents(ctx context.Context, plan *ErasePlan) error {
	for _, jobs := range [][]*storedJob{plan.targets[:plan.Reads], slices.Concat(plan.targets[plan.Reads:], plan.earlier)} {
		replacing, ctx := errgroup.WithContext(ctx)
		replacing.SetLimit(deletionsAtOnce)
		for _, job := range jobs {
			if plan.isDue(job) {
				replacing.Go(func() error { return e.replaceJob(ctx, plan, job) })
			}
		}
		if err := replacing.Wait(); err != nil {
			return err
		}
	}
	return nil
}

// replaceJob stores the stand-ins before it deletes anything. So the facts are never away, and nor is the claim that keeps a command from running twice.
func (e *sharedEraser) replaceJob(ctx context.Context, plan *ErasePlan, job *storedJob) error {
	for _, eventType := range []schemas.EventType{schemas.Claimed, schemas.Finished} {
		var newest uint64
		for _, message := range job.messages {
			if message.eventType == eventType {
				newest = message.sequence
			}
		}
		if newest == 0 {
			continue
		}
		err := e.addStandIn(ctx, plan, job, newest)
		if errors.Is(err, jetstream.ErrMsgNotFound) && job.isRead {
			continue // It has expired.
		}
		if err != nil {
			return fmt.Errorf("job %s: %w", job.ID, err)
		}
	}
	for _, message := range job.messages {
		if err := e.conn.Delete(ctx, e.conn.Events, message.sequence, e.how); err != nil {
			return fmt.Errorf("job %s: %w", job.ID, err)
		}
	}
	return nil
}

func (e *sharedEraser) addStandIn(ctx context.Context, plan *ErasePlan, job *storedJob, sequence uint64) error {
	var stored *jetstream.RawStreamMsg
	err := e.conn.Retry(ctx, func(ctx context.Context) (err error) {
		stored, err = e.conn.Events.GetMsg(ctx, sequence)
		return err
	})
	if err != nil {
		return err
	}
	entry, err := parseMessage(stored)
	if err != nil {
		return err
	}
	data, err := plan.replacement(entry.Event, job)
	if err != nil {
		return err
	}
	publish := func(subject string) error {
		message := natsconn.NewMessage(subject, data)
		message.Header.Set(wire.PlaceHeader, strconv.FormatUint(entry.place, 10))
		if !entry.expires.IsZero() {
			e.conn.SetExpiry(message, entry.expires)
		}
		return e.conn.Publish(ctx, message)
	}
	if err := publish(entry.Subject); err != nil {
		return err
	}
	if job.hasErased {
		if err := e.conn.DeleteSubject(ctx, e.conn.Events, wire.StandInSubject(entry.Subject), e.how); err != nil {
			return err
		}
	}
	return publish(wire.StandInSubject(entry.Subject))
}

// A verdict is what an erase does with an object.
type verdict int

type judge func(natsconn.Object) verdict

const (
	// unrelated is an object that is needed, or is no copy.
	unrelated verdict = iota
	obsolete
	// undecided may be a copy, and may be in use.
	undecided
)

// eraseObjects returns the number of objects that are undecided.
func (e *sharedEraser) eraseObjects(ctx context.Context, plan *ErasePlan) (inUse int, err error) {
	for _, bucket := range []struct {
		*natsconn.Bucket
		newJudge func(context.Context, *ErasePlan) (judge, error)
	}{{e.conn.Content, e.judgeContent}, {e.conn.Transit, e.judgeTransit}} {
		objects, err := bucket.List(ctx)
		if err != nil {
			return 0, err
		}
		if len(objects) == 0 {
			continue
		}
		judge, err := bucket.newJudge(ctx, plan)
		if err != nil {
			return 0, err
		}
		for _, object := range objects {
			if verdict := judge(object); verdict == undecided {
				inUse++
			} else if verdict == obsolete {
				if err := bucket.Delete(ctx, object, e.how); err != nil {
					return 0, err
				}
			}
		}
	}
	return inUse, nil
}

// suspectIfBefore is the verdict on an object that cannot be deleted now. What was stored after a job's end is no copy that it made.
func suspectIfBefore(object natsconn.Object, end time.Time) verdict {
	if object.Stored.After(end) {
		return unrelated
	}
	return undecided
}

// judgeContent also finds what no claim names: the content of pruned jobs, and the second copy where two workers stored the same at once.
func (e *sharedEraser) judgeContent(ctx context.Context, plan *ErasePlan) (judge, error) {
	now, err := e.info(ctx, wire.JobsStream)
	if err != nil {
		return nil, err
	}
	before := e.queue.State
	idle, oldestJob := before.Msgs == 0 && before.LastSeq == now.State.LastSeq, e.queue.TimeStamp
	if before.Msgs > 0 {
		oldestJob = before.FirstTime
	}
	erased, lastEnd := map[string]bool{}, plan.lastEnd()
	for _, job := range plan.targets {
		erased[job.object] = true
	}
	return func(object natsconn.Object) verdict {
		switch {
		case object.Whole && plan.needed[object.Name], object.Stored.After(e.queue.TimeStamp):
			return unrelated
		// Any job under way may find a whole object stored, and claim it. Only the job that stores chunks can use them.
		case idle, object.Whole && erased[object.Name], !object.Whole && object.Stored.Before(oldestJob):
			return obsolete
		}
		return suspectIfBefore(object, lastEnd)
	}, nil
}

// judgeTransit finds the specs, uploads and replies that a killed provider has left.
func (e *sharedEraser) judgeTransit(ctx context.Context, plan *ErasePlan) (judge, error) {
	running, complete, err := e.runningOwners(ctx, plan)
	if err != nil {
		return nil, err
	}
	ends := map[string]time.Time{"": plan.lastEnd()}
	for _, job := range plan.targets {
		if owner := wire.TransitOwner(job.session); job.last.After(ends[owner]) {
			ends[owner] = job.last
		}
	}
	return func(object natsconn.Object) verdict {
		owner := wire.OwnerOfTransit(object.Name)
		switch end, isTargets := ends[owner]; {
		case !isTargets:
			return unrelated
		case owner != "" && complete && !running[owner]:
			return obsolete
		default:
			return suspectIfBefore(object, end)
		}
	}, nil
}

// runningOwners are the sessions that have a job in the queue, or wait for outcomes. One that was killed seems to wait for half a minute more.
// They are not complete if a node has not told of its consumers.
func (e *sharedEraser) runningOwners(ctx context.Context, plan *ErasePlan) (running map[string]bool, complete bool, err error) {
	running = map[string]bool{}
	for session := range plan.busySessions {
		running[wire.TransitOwner(session)] = true
	}
	err = e.conn.Retry(ctx, func(ctx context.Context) error {
		reply, err := e.conn.NATS.RequestWithContext(ctx, fmt.Sprintf(natsd.JSApiConsumerListT, wire.EventsStream), nil)
		if err != nil {
			return err
		}
		var list natsd.JSApiConsumerListResponse // The library's own list says nothing of those that are missing.
		if err := json.Unmarshal(reply.Data, &list); err != nil {
			return err
		}
		for _, consumer := range list.Consumers {
			for _, subject := range append(consumer.Config.FilterSubjects, consumer.Config.FilterSubject) {
				running[wire.TransitOwner(wire.SessionToken(subject))] = true
			}
		}
		complete = len(list.Missing) == 0 && len(list.Consumers) == list.Total
		return list.ToError()
	})
	return running, complete, err
}

// lastEnd is when the last of the targets ended. With none, the erase is for what was deleted at any time.
func (p *ErasePlan) lastEnd() time.Time {
	if len(p.targets) == 0 {
		return p.began
	}
	return slices.MaxFunc(p.targets, func(a, b *storedJob) int { return a.last.Compare(b.last) }).last
}
