package natsserver

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"strings"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/broker/keys"
)

// attribute returns the headers with which to store a job, which name the login that sent it and no other.
// JetStream itself stores nothing of a message's sender. A job that brings a proof for that login is left for the worker to verify.
func attribute(job *nats.Msg, witness keys.Witness) (nats.Header, error) {
	login, err := senderOf(job)
	if err != nil {
		return nil, err
	}
	header := nats.Header{wire.LoginHeader: {login}}
	for _, name := range []string{jetstream.MsgIDHeader, wire.SignatureHeader} {
		if value := job.Header.Get(name); value != "" {
			header.Set(name, value)
		}
	}
	if proof := job.Header.Get(wire.ProofHeader); proof != "" && job.Header.Get(wire.LoginHeader) == login {
		header.Set(wire.ProofHeader, proof)
		return header, nil
	}
	signature, err := witness.Sign(wire.WitnessStatement(login, job.Data))
	header.Set(wire.WitnessHeader, base64.RawURLEncoding.EncodeToString(signature))
	return header, err
}

// maxFraming is room for the colons and line ends of some 25 headers, and less than the server's line takes.
const maxFraming = 128

var errHeaders = errors.New("the job's headers are malformed, or too many")

// senderOf reads the header that the server appends to a message from another account.
//
// The server and the library split malformed headers differently, so that a client's own line could take the place of
// the server's. It has not if the library has parsed all the bytes but for framing, and found the name in them just once.
func senderOf(message *nats.Msg) (login string, err error) {
	framing, mentions := message.Size()-len(message.Subject)-len(message.Reply)-len(message.Data), 0
	for name, values := range message.Header {
		for _, value := range values {
			framing -= len(name) + len(value)
			mentions += strings.Count(name, natsd.ClientInfoHdr) + strings.Count(value, natsd.ClientInfoHdr)
		}
	}
	var sender struct {
		User string `json:"user"`
	}
	if framing > maxFraming || mentions != 1 || json.Unmarshal([]byte(message.Header.Get(natsd.ClientInfoHdr)), &sender) != nil || sender.User == "" {
		return "", errHeaders
	}
	return sender.User, nil
}
