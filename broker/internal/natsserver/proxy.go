package natsserver

import (
	"encoding/json"
	"errors"
	"net/http"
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
// On a shared queue it passes on their jobs too, with the login that sent each.
type proxy struct {
	// self is the public key of the server's own process, and sets the proxy's subjects apart. It is empty for no proxy.
	self string
	// access is nil on an embedded queue.
	access *Access
}

func (p proxy) prefix() string { return "system.gate." + p.self + "." }

func (p proxy) requests() string { return p.prefix() + "request." }

func (p proxy) answers() string { return wire.ClientInbox + "." + p.prefix() }

// attributes reports whether the messages on a subject are stored with their sender's login.
func (p proxy) attributes(subject string) bool {
	return p.access != nil && strings.HasPrefix(subject, wire.JobsPrefix)
}

// divert returns where a guest's request goes.
func (p proxy) divert(subject string) string {
	if p.self != "" && (strings.HasPrefix(subject, apiPrefix+"CONSUMER.CREATE.") || strings.HasPrefix(subject, wire.PingPrefix) || p.attributes(subject)) {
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
	requests, err := conn.Subscribe(p.requests()+">", func(request *nats.Msg) {
		if refusal := p.forward(conn, request); refusal != nil {
			answer, _ := json.Marshal(natsd.ApiResponse{Error: refusal})
			_ = request.Respond(answer)
		}
	})
	if err != nil {
		return err
	}
	return requests.SetPendingLimits(-1, maxBurst)
}

func (p proxy) forward(conn *nats.Conn, request *nats.Msg) *natsd.ApiError {
	passed := &nats.Msg{Subject: strings.TrimPrefix(request.Subject, p.requests()), Data: request.Data}
	if request.Reply != "" {
		passed.Reply = p.answers() + request.Reply
	}
	var err error
	switch {
	case p.attributes(passed.Subject):
		passed.Header, err = attribute(request, p.access.Witness)
	case request.Reply == "":
		return nil
	case !strings.HasPrefix(passed.Subject, wire.PingPrefix):
		if passed.Data, err = restrict(request.Data); err != nil {
			return natsd.NewJSConsumerCreateError(err)
		}
	}
	if err == nil {
		err = conn.PublishMsg(passed)
	}
	if err != nil {
		return &natsd.ApiError{Code: http.StatusBadRequest, Description: err.Error()}
	}
	return nil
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
