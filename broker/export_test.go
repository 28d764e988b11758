package broker

import (
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/seal"
	"terraform.local/tfsystem/schemas"
)

const (
	Window    = window
	MaxLead   = maxLead
	MinShare  = minShare
	StallTime = stallTime
	MaxInline = maxInline
)

func (c *Client) Conn() *natsconn.Conn       { return c.conn }
func (c *Client) PublicKey() string          { return c.key.Public }
func (c *Client) Session() string            { return c.session }
func (q *Queue) Conn() *natsconn.Conn        { return q.conn }
func (q *Queue) Pool() *seal.PoolKey         { return q.keys.Load().pool }
func (q *Queue) Key(public string) *seal.Key { return q.keys.Load().byPublic[public] }
func (d *Delivery) Worker() string           { return d.queue.worker }
func (d *Delivery) Claimed() *schemas.Claim  { return d.claim }
func (d *Delivery) Message() jetstream.Msg   { return d.owner.Release() }

func (c *Client) Sign(header nats.Header, job []byte, poolKey string) error {
	return c.sign(header, job, poolKey)
}
