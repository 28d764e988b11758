// Package sftp sends batches of requests to OpenSSH's SFTP server, each in one round trip.
//
// General clients wait for a file's handle before they use it. This one relies
// on two behaviours of that server instead: it works in order, and it gives out the
// handle that was closed last. Every batch closes what it opens, so the handle
// is always the same and can never be another job's file. Start checks this.
package sftp

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"
	"sync"
)

// ErrUnusable says that no server answered, or one without those behaviours.
var ErrUnusable = errors.New("no usable SFTP server")

var errBroken = errors.New("the SFTP session ended")

// maxPacket is the server's own limit.
const maxPacket = 256 << 10

// Client is a session with a server. Batches may be sent concurrently.
type Client struct {
	to     io.Writer
	broken chan struct{}

	mu sync.Mutex
	// pending are the unanswered batches in their order, and unsent the requests that wait for the sender.
	pending []*Batch
	unsent  [][]byte
	sending bool
}

// Start greets a server. The client lasts until from ends.
func Start(ctx context.Context, from io.Reader, to io.Writer) (*Client, error) {
	c := &Client{to: to, broken: make(chan struct{})}
	go c.receive(from)

	var greeting Batch
	version := greeting.greet()
	first, second := greeting.probe(), greeting.probe()
	err := c.Do(ctx, &greeting)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil, !version.offers(extensionRename), !version.offers(extensionSync),
		string(first.data) != handle, string(second.data) != handle:
		return nil, ErrUnusable
	}
	return c, nil
}

// Do sends a batch and fills in its replies. After an error they must not be read.
func (c *Client) Do(ctx context.Context, batch *Batch) error {
	batch.answered = make(chan struct{})
	c.enqueue(batch)
	select {
	case <-batch.answered:
		return nil
	case <-c.broken:
		return errBroken
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Client) enqueue(batch *Batch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending, c.unsent = append(c.pending, batch), append(c.unsent, batch.requests)
	if !c.sending {
		c.sending = true
		go c.send()
	}
}

// send writes until nothing is unsent. Batches that share a write cost both ends fewer packets and wake-ups.
func (c *Client) send() {
	for {
		runtime.Gosched() // Jobs that are ready to run may have more.
		c.mu.Lock()
		requests := c.unsent
		c.unsent, c.sending = nil, len(requests) > 0
		c.mu.Unlock()
		if len(requests) == 0 {
			return
		}
		_, _ = c.to.Write(bytes.Join(requests, nil)) // A session that takes no input ends its output too.
	}
}

// oldest takes the batch that the server answers next, or nil if it has none to answer.
func (c *Client) oldest() (batch *Batch) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.pending) > 0 {
		batch = c.pending[0]
		c.pending = slices.Delete(c.pending, 0, 1)
	}
	return batch
}

func (c *Client) receive(from io.Reader) {
	defer close(c.broken)
	var batch *Batch
	for next := 0; ; {
		packet, err := readPacket(from)
		if err != nil {
			return
		}
		if batch == nil {
			batch = c.oldest()
		}
		if batch == nil || !batch.replies[next].decode(packet, uint32(next)) {
			return
		}
		if next++; next == len(batch.replies) {
			close(batch.answered)
			batch, next = nil, 0
		}
	}
}

func readPacket(from io.Reader) ([]byte, error) {
	var header [4]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size > maxPacket {
		return nil, errBroken
	}
	packet := make([]byte, size)
	_, err := io.ReadFull(from, packet)
	return packet, err
}
