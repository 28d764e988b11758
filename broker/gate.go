package broker

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// maxIdle is the longest that a guest's consumer lasts unused. The nats CLI's pager asks for as much.
const maxIdle = time.Hour

// A gate makes the consumers that guests ask for. NATS cannot forbid a push consumer, which
// would deliver the history to any subject of the streams' account, nor one that stays on disk.
// The value is the start of the gate's subjects, which each server has for itself.
type gate string

func gateOf(self string) gate { return gate("system.gate." + self + ".") }

func (g gate) requests() string { return string(g) + "request." }

func (g gate) answers() string { return string(g) + "answer." }

// divert returns where a guest's request goes.
func (g gate) divert(subject string) string {
	if g != "" && strings.HasPrefix(subject, apiPrefix+"CONSUMER.CREATE.") {
		return g.requests() + subject
	}
	return subject
}

// serve passes requests on, and their answers back, for as long as the connection lasts.
func (g gate) serve(conn *nats.Conn) error {
	// Sending fails only once the server has stopped.
	_, err := conn.Subscribe(g.answers()+">", func(answer *nats.Msg) {
		_ = conn.PublishMsg(&nats.Msg{Subject: strings.TrimPrefix(answer.Subject, g.answers()), Header: answer.Header, Data: answer.Data})
	})
	if err != nil {
		return err
	}
	_, err = conn.Subscribe(g.requests()+">", func(request *nats.Msg) {
		if request.Reply == "" {
			return
		}
		if tamed, err := tame(request.Data); err != nil {
			refusal, _ := json.Marshal(server.ApiResponse{Error: server.NewJSConsumerCreateError(err)})
			_ = request.Respond(refusal)
		} else {
			_ = conn.PublishRequest(strings.TrimPrefix(request.Subject, g.requests()), g.answers()+request.Reply, tamed)
		}
	})
	return err
}

// tame turns a request for a consumer into one for a new pull consumer that leaves nothing behind.
func tame(data []byte) ([]byte, error) {
	var request server.CreateConsumerRequest
	if err := json.Unmarshal(data, &request); err != nil {
		return nil, err
	}
	config := &request.Config
	if config.DeliverSubject != "" || config.Direct || config.Sourcing {
		return nil, errors.New("this key may only read with a pull consumer")
	}
	request.Action = server.ActionCreate
	config.MemoryStorage, config.Replicas = true, 1
	if config.InactiveThreshold > maxIdle || config.InactiveThreshold <= 0 && config.Durable != "" {
		config.InactiveThreshold = maxIdle
	}
	return json.Marshal(request)
}
