package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/seal"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

// Request is one operation, for any number of hosts.
type Request struct {
	Action schemas.Action
	Spec   schemas.Spec
	// Kept takes the place of Spec, to do again what a claim records.
	Kept *Kept
	// Restates is as in schemas.Job.
	Restates bool
	// Sensitive is as in schemas.Job. A schemas.Discreet spec has a say too.
	Sensitive *bool
	// Resource, if set, takes the jobs through the record on their hosts.
	Resource *schemas.Resource
	// Timeout bounds each job. Zero is no bound.
	Timeout    time.Duration
	Attachment *schemas.Attachment
	// Purpose names the jobs in the history.
	Purpose schemas.Purpose
	// Note takes the place of Spec, for a job that only enters it in the history.
	Note *schemas.RolloutNote
	// Weight, if set, is how many usual jobs each is as much work as.
	Weight     int
	Recipients []Recipient
}

// Kept is a spec as the history keeps it, which only a worker can open.
type Kept struct {
	Kind, Key string
	// Box is the claim's SealedSpec, as history.Log.Recall returns it.
	Box *schemas.Sealed
	// Amendment is as in schemas.Job.
	Amendment schemas.Fields
}

// Recipient is a host and the way into it. An Access that many point to is sealed once.
type Recipient struct {
	Target schemas.Target
	Access *schemas.Access
}

// Result is how one recipient's job ended.
type Result struct {
	// Job is empty if none was queued.
	Job     string
	Target  schemas.Target
	Status  schemas.Status
	Machine schemas.Machine
	Drift   []schemas.Drift
	// Before and After are whole states, as in schemas.Reply.
	Before, After json.RawMessage
	// Standing is set if the job had a Resource, and reached the record.
	Standing *schemas.Standing
	// Failure is set if Status is Failed, and has its Detail.
	Failure *schemas.Failure
}

// Client submits jobs and waits for their outcomes. It is safe for concurrent use.
type Client struct {
	conn    *natsconn.Conn
	pools   poolDirectory
	run     schemas.Run
	session string
	key     *seal.Key
	// proof is that of the latest login, or nil.
	proof atomic.Pointer[sessionProof]
	// stop ends the reading of outcomes.
	stop func()
	// waiting maps the name of each unfinished batch to it.
	waiting sync.Map
}

func newClient(ctx context.Context, conn *natsconn.Conn, pools poolDirectory) (*Client, error) {
	key, err := seal.NewKey()
	if err != nil {
		return nil, err
	}
	run, err := currentRun()
	if err != nil {
		return nil, err
	}
	c := &Client{conn: conn, pools: pools, run: run, session: wire.NewID(), key: key}
	if _, err := conn.OnBatchSignal(wire.SessionsPrefix+c.session, func(signal wire.BatchSignal) { c.answerWorker(signal.Batch) }); err != nil {
		return nil, err
	}
	outcomes := natsconn.EventFeed{Conn: conn, Subjects: []string{wire.EventFilter("", string(schemas.Finished), "", c.session, "")}, Next: conn.Events.CachedInfo().State.LastSeq + 1}
	if err := outcomes.Open(ctx); err != nil {
		return nil, err
	}
	following, cancel := context.WithCancel(conn.Alive)
	var reading sync.WaitGroup
	reading.Go(func() {
		// A batch notices for itself when the broker stays away, and the next may find it back.
		for following.Err() == nil {
			_ = outcomes.Follow(following, c.route)
		}
	})
	c.stop = func() {
		cancel()
		reading.Wait()
	}
	return c, nil
}

// Close cancels the unfinished jobs of a client from Connect, and fails the calls that wait for them.
func (c *Client) Close() {
	for _, b := range c.waiting.Range {
		b.(*batch).cancel()
	}
	c.stop()
	c.conn.Close()
}

// answerWorker tells a worker whether it may still start the jobs of a batch.
func (c *Client) answerWorker(name string) {
	if b, ok := c.waiting.Load(name); ok && !b.(*batch).canceled.Load() {
		c.conn.Announce(wire.WantedSubject, wire.BatchSignal{Batch: name})
	} else {
		c.conn.Announce(wire.CancelSubject, wire.BatchSignal{Batch: name})
	}
}

func (c *Client) route(message jetstream.Msg, _ *jetstream.MsgMetadata) {
	name, _, _ := strings.Cut(wire.LastToken(message.Subject()), "-")
	if b, ok := c.waiting.Load(name); ok {
		select {
		case b.(*batch).outcomes <- message:
		default: // There is room for every unfinished job, so this is none of them.
		}
	}
}

// Do runs one job for each recipient and calls each with its result, from the
// calling goroutine. Unless Do fails, each is called once for every recipient.
// An error with schemas.CodeQueue says that no job was queued.
//
// When ctx ends, queued jobs are canceled and running ones are stopped. That
// is no error: Do goes on to report how each of them really ended.
func (c *Client) Do(ctx context.Context, requests []Request, each func(Result)) error {
	if err := context.Cause(c.conn.Alive); err != nil {
		return schemas.Failf(schemas.CodeQueue, "%v", err)
	}
	b := newBatch(c, requests, each)
	c.waiting.Store(b.name, b)
	defer c.waiting.Delete(b.name)
	defer b.builder.discard()
	if err := b.run(ctx); err != nil {
		b.cancel()
		return cmp.Or(context.Cause(c.conn.Alive), err)
	}
	return nil
}

// result reads an outcome event and opens its reply.
func (c *Client) result(target schemas.Target, data []byte) (Result, error) {
	var event struct {
		Outcome schemas.Outcome  `json:"outcome"`
		Erased  *schemas.Erasure `json:"erased"`
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return Result{}, fmt.Errorf("%s: malformed outcome: %w", target.Host, err)
	}
	outcome := event.Outcome
	if event.Erased != nil { // Without its reply, a read would seem to have found nothing.
		failure := schemas.Failf(schemas.CodeUnknown, "the job ended as %s, but was erased from the history before its reply was read; run again", outcome.Status)
		return Result{Target: target, Status: schemas.Failed, Machine: outcome.Machine, Failure: failure}, nil
	}
	reply, err := c.openReply(outcome.Reply)
	if err == nil && outcome.FirstReply != nil {
		var first schemas.Reply
		first, err = c.openReply(outcome.FirstReply)
		reply.Before = first.Before
	}
	if err != nil {
		return Result{}, fmt.Errorf("%s: the job ended as %s, but its reply cannot be read: %w", target.Host, outcome.Status, err)
	}
	if outcome.Failure != nil {
		outcome.Failure.Detail = reply.Detail
	}
	return Result{
		Target: target, Status: outcome.Status, Machine: outcome.Machine, Drift: outcome.Drift,
		Before: reply.Before, After: reply.After, Standing: reply.Standing, Failure: outcome.Failure,
	}, nil
}

func (c *Client) openReply(sealed *schemas.Sealed) (reply schemas.Reply, err error) {
	if sealed == nil {
		return reply, nil
	}
	plain, err := c.conn.Transit.Unseal(c.conn.Alive, c.key, sealed)
	if err != nil {
		return reply, err
	}
	if sealed.Object != "" {
		_ = c.conn.Transit.Remove(c.conn.Alive, sealed.Object) // Otherwise it expires, or goes with its store.
	}
	return reply, json.Unmarshal(plain, &reply)
}
