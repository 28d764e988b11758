package broker

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/keys"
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
	Recipients []Recipient
}

// Kept is a spec as the log keeps it, which only a worker can open.
type Kept struct {
	Kind, Key string
	// Box is the claim's SealedSpec, as Log.Recall returns it.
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

// clientOutage is how long a provider waits for a broker that has gone away.
const clientOutage = 2 * time.Minute

// Client submits jobs and waits for their outcomes. It is safe for concurrent use.
type Client struct {
	link    *link
	pools   *pools
	run     schemas.Run
	session string
	key     *xkey
	// stop ends the reading of outcomes.
	stop func()
	// waiting maps the name of each unfinished batch to it.
	waiting sync.Map
	convoys convoys
}

// Connect returns a client of a shared queue. The caller must Close it.
func (r Remote) Connect(ctx context.Context) (client *Client, err error) {
	var pinned []string
	if r.Keys != "" {
		if pinned, err = r.Keys.PoolPublicKeys(); err != nil {
			return nil, err
		}
	}
	err = r.open(ctx, keys.Provider, func(ctx context.Context, l *link) (err error) {
		l.outage = clientOutage
		if l.events, err = l.stream(ctx, eventsStream); err == nil {
			client, err = newClient(ctx, &pools{link: l, pinned: pinned})
		}
		return err
	})
	return client, err
}

func newClient(ctx context.Context, pools *pools) (*Client, error) {
	key, err := newXKey()
	if err != nil {
		return nil, err
	}
	link := pools.link
	c := &Client{link: link, pools: pools, run: currentRun(), session: newID(), key: key}
	if _, err := link.onBatchSignal(sessionsPrefix+c.session, func(signal batchSignal) { c.vouch(signal.Batch) }); err != nil {
		return nil, err
	}
	outcomes := feed{link: link, subjects: []string{eventFilter("", string(schemas.Finished), "", c.session, "")}, next: link.events.CachedInfo().State.LastSeq + 1}
	if err := outcomes.open(ctx); err != nil {
		return nil, err
	}
	following, cancel := context.WithCancel(link.alive)
	var reading sync.WaitGroup
	reading.Go(func() {
		// A batch notices for itself when the broker stays away, and the next may find it back.
		for following.Err() == nil {
			_ = outcomes.follow(following, c.route)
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
	c.waiting.Range(func(_, b any) bool {
		b.(*batch).cancel()
		return true
	})
	c.stop()
	c.link.close()
}

// vouch tells a worker whether it may still start the jobs of a batch.
func (c *Client) vouch(name string) {
	if b, ok := c.waiting.Load(name); ok && !b.(*batch).canceled.Load() {
		c.link.announce(wantedSubject, batchSignal{Batch: name})
	} else {
		c.link.announce(cancelSubject, batchSignal{Batch: name})
	}
}

func (c *Client) route(message jetstream.Msg, _ *jetstream.MsgMetadata) {
	name, _, _ := strings.Cut(lastToken(message.Subject()), "-")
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
	if err := context.Cause(c.link.alive); err != nil {
		return schemas.Failf(schemas.CodeQueue, "%v", err)
	}
	b := newBatch(c, requests, each)
	c.waiting.Store(b.name, b)
	defer c.waiting.Delete(b.name)
	defer b.sealer.discard()
	if err := b.run(ctx); err != nil {
		b.cancel()
		if cause := context.Cause(c.link.alive); cause != nil {
			return cause
		}
		return err
	}
	return nil
}

// result reads an outcome event and opens its reply.
func (c *Client) result(target schemas.Target, data []byte) (Result, error) {
	var event struct {
		Outcome schemas.Outcome `json:"outcome"`
	}
	if err := json.Unmarshal(data, &event); err != nil {
		return Result{}, fmt.Errorf("%s: malformed outcome: %w", target.Host, err)
	}
	outcome := event.Outcome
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
	plain, err := c.link.transit.unseal(c.link.alive, c.key, sealed)
	if err != nil {
		return reply, err
	}
	if sealed.Object != "" {
		_ = c.link.transit.remove(c.link.alive, sealed.Object) // Leftovers are swept up.
	}
	return reply, json.Unmarshal(plain, &reply)
}
