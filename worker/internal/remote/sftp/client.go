// Package sftp sends batches of requests to OpenSSH's SFTP server, each in one round trip.
//
// General clients wait for a file's handle before they use it. This one relies
// on two habits of that server instead: it works in order, and it gives out the
// handle that was closed last. Every batch closes what it opens, so the handle
// is always the same and can never be another job's file. Start checks this.
package sftp

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"sync"
)

// ErrUnusable says that no server answered, or one without those habits.
var ErrUnusable = errors.New("no usable SFTP server")

var errBroken = errors.New("the SFTP session ended")

// maxPacket is the server's own limit.
const maxPacket = 256 << 10

// Client is a session with a server. Batches may be sent concurrently.
type Client struct {
	// sending keeps the requests of a batch together, and pending in their order.
	sending sync.Mutex
	to      io.Writer
	pending chan *Batch
	broken  chan struct{}
}

// Start greets a server. The client lasts until from ends.
func Start(ctx context.Context, from io.Reader, to io.Writer) (*Client, error) {
	c := &Client{to: to, pending: make(chan *Batch, 256), broken: make(chan struct{})}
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
	go c.send(batch)
	select {
	case <-batch.answered:
		return nil
	case <-c.broken:
		return errBroken
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Client) send(batch *Batch) {
	c.sending.Lock()
	defer c.sending.Unlock()
	select {
	case c.pending <- batch:
		_, _ = c.to.Write(batch.requests) // A session that takes no input ends its output too.
	case <-c.broken:
	}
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
			select {
			case batch = <-c.pending:
			default:
				return
			}
		}
		if !batch.replies[next].decode(packet, uint32(next)) {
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
