package sshconn

import (
	"container/list"
	"time"

	"golang.org/x/crypto/ssh"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/worker/internal/sshconn/hostkeys"
)

// missedKeepalives is how many intervals a host may leave a keepalive unanswered.
const missedKeepalives = 3

// Conn is a pooled connection. Every Get of one connection returns the same *Conn.
type Conn struct {
	Client  *ssh.Client
	Machine schemas.Machine
	User    string
	// JobCredentialsOnly says that a shared worker's own credentials may not serve this host.
	JobCredentialsOnly bool

	socket  *socket
	verdict hostkeys.Verdict
	done    chan struct{}
	pool    *Pool
	slot    *slot
	weight  int

	// The pool's lock guards the rest.
	holders   int
	idle      *list.Element
	idleSince time.Time
	closed    bool
}

// Done is closed when the connection is broken or closed.
func (c *Conn) Done() <-chan struct{} { return c.done }

// Release gives back what one Get took.
func (c *Conn) Release() {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	c.holders--
	c.settle()
}

// Retire makes later Gets dial anew. The connection ends once all its holders have released it.
func (c *Conn) Retire() {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	if c.slot.conn == c {
		c.slot.conn = nil
	}
	c.settle()
}

// The methods below, up to watch, need the pool's lock.

func (c *Conn) hold() {
	c.holders++
	c.leaveIdle()
}

func (c *Conn) leaveIdle() {
	if c.idle != nil {
		c.pool.idle.Remove(c.idle)
		c.idle = nil
	}
}

// settle closes a connection that nobody holds, or lists it as idle.
func (c *Conn) settle() {
	if c.holders > 0 || c.closed {
		return
	}
	if c.slot.conn != c {
		c.close()
	} else if c.idle == nil {
		c.idle, c.idleSince = c.pool.idle.PushBack(c), time.Now()
		c.pool.trimIdle()
	}
	c.pool.startQueued()
}

func (c *Conn) close() {
	if c.closed {
		return
	}
	c.closed = true
	c.leaveIdle()
	if c.slot.conn == c {
		c.slot.conn = nil
	}
	c.pool.load -= c.weight
	close(c.done)
	c.socket.Close()
}

// watch ends the connection when it breaks, falls silent, has long been idle, or the pool closes.
func (c *Conn) watch() {
	p := c.pool
	p.running.Go(func() {
		_ = c.Client.Wait() // the sessions report why
		c.closeIf(func() bool { return true })
	})
	ticker := time.NewTicker(p.env.keepalive)
	defer ticker.Stop()
	for silence := 0; ; {
		select {
		case <-c.done:
			return
		case <-p.ctx.Done():
		case <-ticker.C:
		}
		if c.socket.heard.Swap(false) {
			silence = 0
		} else if silence++; silence == 1 {
			// Any answer will do, and a refusal is the usual one.
			p.running.Go(func() { _, _, _ = c.Client.SendRequest("keepalive@openssh.com", true, nil) })
		}
		c.closeIf(func() bool {
			expired := c.idle != nil && time.Since(c.idleSince) >= p.env.idleExpiry
			return expired || silence > missedKeepalives || p.ctx.Err() != nil
		})
	}
}

func (c *Conn) closeIf(due func() bool) {
	c.pool.mu.Lock()
	defer c.pool.mu.Unlock()
	if due() {
		c.close()
		c.pool.startQueued()
	}
}
