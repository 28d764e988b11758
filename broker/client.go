// Package broker is all that knows NATS.
package broker

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"

	"terraform.local/tfsystem/schemas"
)

// Request is one operation for any number of hosts.
type Request struct {
	Action     schemas.Action
	Spec       schemas.Spec
	Sensitive  bool
	Timeout    time.Duration
	Attachment *schemas.Attachment
	Recipients []Recipient
}

// Recipient is a host and the way into it.
type Recipient struct {
	Target schemas.Target
	Access *schemas.Access
}

// Result is how one recipient's job ended.
type Result struct {
	Target        schemas.Target
	Status        schemas.Status
	Machine       schemas.Machine
	Drift         []string
	Before, After json.RawMessage
	Failure       *schemas.Failure
}

// Client submits jobs.
type Client struct{}

// Queue is a worker's side of the broker.
type Queue struct{}

// Embedded is a NATS server inside this process.
type Embedded struct{}

// OpenEmbedded starts a server on dataDir.
func OpenEmbedded(context.Context, string) (*Embedded, error) { return nil, errors.ErrUnsupported }

// Client returns the submitting side.
func (*Embedded) Client() *Client { return nil }

// Queue returns the working side.
func (*Embedded) Queue() *Queue { return nil }

// Close stops the server.
func (*Embedded) Close() error { return nil }

// Do runs one job for each recipient.
func (*Client) Do(context.Context, []Request, func(Result)) error { return errors.ErrUnsupported }

// Upload stores content for jobs to read.
func (*Client) Upload(context.Context, io.Reader) (*schemas.Attachment, error) {
	return nil, errors.ErrUnsupported
}

// Discard deletes an attachment.
func (*Client) Discard(context.Context, *schemas.Attachment) error { return errors.ErrUnsupported }
