package broker

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"terraform.local/tfsystem/schemas"
)

// An attachment is a series of AES-256-GCM frames under a key of its own. A
// frame's nonce is its number, and the last frame is the only short one, so
// that none can be moved or cut off unnoticed.
const (
	tagSize   = 16
	frameSize = 64_000
)

// Upload encrypts and stores content for jobs to read, in constant memory. The caller must Discard it.
func (c *Client) Upload(ctx context.Context, content io.Reader) (*schemas.Attachment, error) {
	key := make([]byte, 32)
	rand.Read(key)
	sealedKey, err := c.key.seal(key, c.key.public)
	if err != nil {
		return nil, err
	}
	limited := &io.LimitedReader{R: content, N: schemas.MaxSource + 1}
	encrypted, err := newFrameReader(limited, key, true)
	if err != nil {
		return nil, err
	}
	attachment := &schemas.Attachment{Object: newID(), Key: *sealedKey}
	if err := c.link.transit.put(ctx, attachment.Object, encrypted); err != nil {
		return nil, fmt.Errorf("uploading to the queue: %w", err)
	}
	if attachment.Size = schemas.MaxSource + 1 - limited.N; attachment.Size > schemas.MaxSource {
		return nil, errors.Join(schemas.Failf(schemas.CodeTooLarge, "the limit for an upload is 16 GiB"), c.Discard(ctx, attachment))
	}
	return attachment, nil
}

// forward returns an attachment from Upload with its key sealed to a pool's.
func (c *Client) forward(attachment *schemas.Attachment, poolKey string) (*schemas.Attachment, error) {
	if attachment == nil {
		return nil, nil
	}
	key, err := c.key.open(attachment.Key.Data, attachment.Key.Sender)
	if err != nil {
		return nil, err
	}
	sealed, err := c.key.seal(key, poolKey)
	if err != nil {
		return nil, err
	}
	sealed.Recipient = poolKey
	return &schemas.Attachment{Object: attachment.Object, Size: attachment.Size, Key: *sealed}, nil
}

// Discard deletes an attachment, even if ctx has ended.
func (c *Client) Discard(ctx context.Context, attachment *schemas.Attachment) error {
	if attachment == nil {
		return nil
	}
	return c.link.transit.remove(context.WithoutCancel(ctx), attachment.Object)
}

// OpenAttachment reads the job's attachment from its start.
func (d *Delivery) OpenAttachment(ctx context.Context) (io.ReadCloser, error) {
	key, err := d.queue.unseal(&d.Job.Attachment.Key)
	if err != nil {
		return nil, unreadable("attachment", err)
	}
	object, err := d.queue.link.transit.open(ctx, d.Job.Attachment.Object)
	if err != nil {
		return nil, unreadable("attachment", err)
	}
	decrypted, err := newFrameReader(object, key, false)
	if err != nil {
		return nil, unreadable("attachment", err)
	}
	return io.NopCloser(decrypted), nil
}

// frameReader encrypts or decrypts its source.
type frameReader struct {
	source  io.Reader
	aead    cipher.AEAD
	encrypt bool
	number  uint64
	frame   []byte
	unread  []byte
	err     error
}

func newFrameReader(source io.Reader, key []byte, encrypt bool) (*frameReader, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCM(block)
	frame := make([]byte, frameSize)
	if encrypt {
		frame = frame[:frameSize-tagSize]
	}
	return &frameReader{source: source, aead: aead, encrypt: encrypt, frame: frame}, err
}

func (r *frameReader) Read(p []byte) (int, error) {
	for len(r.unread) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.unread, r.err = r.nextFrame()
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// nextFrame returns io.EOF together with the last frame.
func (r *frameReader) nextFrame() (frame []byte, end error) {
	// io.ReadFull would pass a source's own ErrUnexpectedEOF off as the end.
	size := 0
	for size < len(r.frame) && end == nil {
		var n int
		n, end = r.source.Read(r.frame[size:])
		size += n
	}
	if end != nil && !errors.Is(end, io.EOF) {
		return nil, end
	}
	if size == len(r.frame) {
		end = nil
	}
	nonce := binary.BigEndian.AppendUint64(make([]byte, 4, 12), r.number)
	r.number++
	if r.encrypt {
		return r.aead.Seal(r.frame[:0], nonce, r.frame[:size], nil), end
	}
	plain, err := r.aead.Open(r.frame[:0], nonce, r.frame[:size], nil)
	if err != nil {
		return nil, unreadable("attachment", errWrongKey)
	}
	return plain, end
}
