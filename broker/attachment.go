package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"terraform.local/tfsystem/broker/internal/seal"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

// Upload encrypts and stores content for jobs to read, in constant memory. The caller must Discard it.
func (c *Client) Upload(ctx context.Context, content io.Reader) (*schemas.Attachment, error) {
	limited := &io.LimitedReader{R: content, N: schemas.MaxSource + 1}
	encrypted, key, err := seal.EncryptAttachment(limited)
	if err != nil {
		return nil, err
	}
	attachment := &schemas.Attachment{Object: wire.NewTransitName(c.session), Key: *c.key.SealToSelf(key)}
	if err := c.conn.Transit.Put(ctx, attachment.Object, encrypted); err != nil {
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
	key, err := c.key.Open(attachment.Key.Data, attachment.Key.Sender)
	if err != nil {
		return nil, err
	}
	sealed, err := c.key.Seal(key, poolKey)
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
	return c.conn.Transit.Remove(context.WithoutCancel(ctx), attachment.Object)
}

// OpenAttachment reads the job's attachment from its start.
func (d *Delivery) OpenAttachment(ctx context.Context) (io.ReadCloser, error) {
	key, err := d.queue.unseal(&d.Job.Attachment.Key)
	if err != nil {
		return nil, unreadable("attachment", err)
	}
	object, err := d.queue.conn.Transit.Open(ctx, d.Job.Attachment.Object)
	if err != nil {
		return nil, unreadable("attachment", err)
	}
	decrypted, err := seal.DecryptAttachment(object, key)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), unreadable("attachment", err))
	}
	return io.NopCloser(attachmentReader{ctx, decrypted}), nil
}

// attachmentReader keeps a damaged attachment from passing for a fault of the host.
type attachmentReader struct {
	ctx       context.Context
	decrypted io.Reader
}

func (r attachmentReader) Read(p []byte) (int, error) {
	n, err := r.decrypted.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // Only io.EOF itself is the end.
		err = cmp.Or(r.ctx.Err(), unreadable("attachment", err))
	}
	return n, err
}
