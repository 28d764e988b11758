package natsserver

import (
	"encoding/json"
	"errors"
	"strings"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"terraform.local/tfsystem/broker/internal/wire"
)

// maxIdle is the longest that a guest's consumer lasts unused. The nats CLI's pager asks for as much.
const maxIdle = time.Hour

// A proxy makes the consumers that guests ask for. NATS cannot forbid a push consumer, which
// would deliver the history to any subject of the streams' account, nor one that stays on disk.
// It also passes on their pings, so that workers answer to an ordinary inbox.
// The value is the start of the proxy's subjects, which each server has for itself.
type proxy string

func proxyOf(self string) proxy { return proxy("system.gate." + self + ".") }

func (p proxy) requests() string { return string(p) + "request." }

func (p proxy) answers() string { return wire.ClientInbox + "." + string(p) }

// divert returns where a guest's request goes.
func (p proxy) divert(subject string) string {
	if p != "" && (strings.HasPrefix(subject, apiPrefix+"CONSUMER.CREATE.") || strings.HasPrefix(subject, wire.PingPrefix)) {
		return p.requests() + subject
	}
	return subject
}

// serve passes requests on, and their answers back, for as long as the connection lasts.
func (p proxy) serve(conn *nats.Conn) error {
	// Only to a guest's inbox: a worker may publish here too. Sending fails only once the server has stopped.
	_, err := conn.Subscribe(p.answers()+wire.ImportedInbox+".>", func(answer *nats.Msg) {
		_ = conn.PublishMsg(&nats.Msg{Subject: strings.TrimPrefix(answer.Subject, p.answers()), Header: answer.Header, Data: answer.Data})
	})
	if err != nil {
		return err
	}
	_, err = conn.Subscribe(p.requests()+">", func(request *nats.Msg) {
		if err := p.forward(conn, request); err != nil {
			refusal, _ := json.Marshal(natsd.ApiResponse{Error: natsd.NewJSConsumerCreateError(err)})
			_ = request.Respond(refusal)
		}
	})
	return err
}

func (p proxy) forward(conn *nats.Conn, request *nats.Msg) (err error) {
	if request.Reply == "" {
		return nil
	}
	subject, data := strings.TrimPrefix(request.Subject, p.requests()), request.Data
	if !strings.HasPrefix(subject, wire.PingPrefix) {
		if data, err = restrict(data); err != nil {
			return err
		}
	}
	return conn.PublishRequest(subject, p.answers()+request.Reply, data)
}

// restrict turns a request for a consumer into one for a new pull consumer that leaves nothing behind.
func restrict(data []byte) ([]byte, error) {
	var request natsd.CreateConsumerRequest
	if err := json.Unmarshal(data, &request); err != nil {
		return nil, err
	}
	config := &request.Config
	if config.DeliverSubject != "" || config.Direct || config.Sourcing {
		return nil, errors.New("this key may only read with a pull consumer")
	}
	request.Action = natsd.ActionCreate
	config.MemoryStorage, config.Replicas = true, 1
	if config.InactiveThreshold > maxIdle || config.InactiveThreshold <= 0 && config.Durable != "" {
		config.InactiveThreshold = maxIdle
	}
	return json.Marshal(request)
}
