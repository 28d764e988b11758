// Package sshconn dials SSH hosts and pools the connections.
package sshconn

import (
	"context"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/schemas"
)

// Pool shares connections between jobs.
type Pool struct{}

// NewPool returns an empty pool.
func NewPool() *Pool { return &Pool{} }

// Close ends every connection.
func (p *Pool) Close() {}

// Get returns a connection to the target. The caller must Release it.
func (p *Pool) Get(context.Context, schemas.Target, schemas.SSH) (*Conn, error) {
	return nil, schemas.Failf(schemas.CodeUnreachable, "SSH dialling is not built yet")
}

// Conn is a pooled connection. Every Get of one connection returns the same *Conn.
type Conn struct {
	Client  *ssh.Client
	Machine schemas.Machine
	User    string
	done    chan struct{}
}

// Done is closed when the connection is broken or closed.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Release gives back what one Get took.
func (c *Conn) Release() {}

// Retire makes later Gets dial anew.
func (c *Conn) Retire() {}
