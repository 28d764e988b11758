package scrub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/natsserver"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas/lists"
	"terraform.local/tfsystem/schemas/wait"
)

// A request is an id, and is repeated until the answer is done. So a scrub may take any time, and a node that
// restarts begins it again. An empty one only asks whether the node scrubs.
type answer struct {
	Done    bool   `json:"done"`
	Failure string `json:"failure,omitempty"`
}

const (
	// answerWithin is how long a node waits for a scrub before it says that it is not done.
	answerWithin = time.Second
	// maxSilence is how long a node may leave requests unanswered.
	maxSilence = 5 * time.Second
)

// Service scrubs one node on request. The zero value is ready to Start.
type Service struct {
	node   *natsserver.Server
	folder folder
	// results has those that are not yet answered, by id. Only the subscription uses it.
	results map[string]chan error
	// busy is held during a scrub.
	busy sync.Mutex
}

// Start takes requests for as long as the node runs on the folder. Only the broker's key may send them.
func (s *Service) Start(node *natsserver.Server, dir string) error {
	s.node, s.folder, s.results = node, folder(dir), map[string]chan error{}
	_, err := node.Conn.NATS.Subscribe(wire.ScrubSubject(node.NATS.Name()), func(request *nats.Msg) {
		// Without a reply subject it is the answer to some other role's request.
		if request.Reply != "" {
			encoded, _ := json.Marshal(s.answer(string(request.Data))) // A flag and a text always encode.
			_ = request.Respond(encoded)                               // It is asked again.
		}
	})
	return err
}

// Wait returns once nothing writes to the folder. The node must have been closed.
func (s *Service) Wait() {
	s.busy.Lock()
	defer s.busy.Unlock()
}

func (s *Service) answer(id string) answer {
	if id == "" {
		return answer{Done: true}
	}
	result := s.results[id]
	if result == nil {
		result = make(chan error, 1)
		s.results[id] = result
		go func() { result <- s.scrub(s.node.Conn.Alive) }()
	}
	select {
	case err := <-result:
		delete(s.results, id)
		if err != nil {
			return answer{Done: true, Failure: err.Error()}
		}
		return answer{Done: true}
	case <-time.After(answerWithin):
		return answer{}
	}
}

func (s *Service) scrub(ctx context.Context) error {
	s.busy.Lock()
	defer s.busy.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := s.folder.finishBlanking(); err != nil {
		return err
	}
	for _, stream := range streams {
		if err := (replica{s.node.NATS, s.node.Conn, s.folder, stream}).scrub(ctx); err != nil {
			return fmt.Errorf("%s: %w", stream, err)
		}
	}
	return nil
}

// Offered reports whether the server of a connection scrubs. It fails unless the connection has the broker's key.
func Offered(ctx context.Context, conn *natsconn.Conn) (offered bool, err error) {
	err = conn.Retry(ctx, func(ctx context.Context) error {
		_, err := ask(ctx, conn, conn.NATS.ConnectedServerName(), "")
		if offered = err == nil; errors.Is(err, nats.ErrNoResponders) {
			return nil
		}
		return err
	})
	return offered, err
}

// Everywhere scrubs each node that has a stream of the queue, and returns the names of those that have done it.
func Everywhere(ctx context.Context, conn *natsconn.Conn) (scrubbed []string, err error) {
	var nodes []string
	for _, name := range streams {
		stream, err := conn.Stream(ctx, name)
		if err != nil {
			return nil, err
		}
		nodes = lists.Sorted(append(nodes, nodesOf(stream.CachedInfo())...))
	}
	failures := make([]error, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		asking.Go(func() { failures[i] = scrubNode(ctx, conn, node) })
	}
	asking.Wait()
	for i, node := range nodes {
		if failures[i] == nil {
			scrubbed = append(scrubbed, node)
		}
	}
	return scrubbed, errors.Join(failures...)
}

func scrubNode(ctx context.Context, conn *natsconn.Conn, node string) error {
	for id, heard := wire.NewID(), time.Now(); ; {
		got, err := ask(ctx, conn, node, id)
		switch {
		case got.Failure != "":
			return fmt.Errorf("the node %s cannot clear its disk: %s", node, got.Failure)
		case got.Done:
			return nil
		case err == nil:
			heard = time.Now()
		case !wait.Sleep(ctx, natsconn.RetryDelay):
			return ctx.Err()
		case time.Since(heard) > maxSilence:
			return fmt.Errorf("the node %s does not answer, so its disk is not cleared; start it, or upgrade it if it runs", node)
		}
	}
}

func ask(ctx context.Context, conn *natsconn.Conn, node, id string) (got answer, err error) {
	ctx, cancel := context.WithTimeout(ctx, natsconn.MaxTimeout)
	defer cancel()
	reply, err := conn.NATS.RequestWithContext(ctx, wire.ScrubSubject(node), []byte(id))
	if err == nil {
		err = json.Unmarshal(reply.Data, &got)
	}
	return got, err
}
