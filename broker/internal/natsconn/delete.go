package natsconn

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/wire"
)

// Walk yields the messages that match a subject, from a sequence on, with one request for each. An error comes last.
func (c *Conn) Walk(ctx context.Context, stream jetstream.Stream, subject string, from uint64) iter.Seq2[*jetstream.RawStreamMsg, error] {
	return func(yield func(*jetstream.RawStreamMsg, error) bool) {
		for next := from; ; {
			var message *jetstream.RawStreamMsg
			err := c.Retry(ctx, func(ctx context.Context) (err error) {
				message, err = stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(subject))
				return err
			})
			if errors.Is(err, jetstream.ErrMsgNotFound) || !yield(message, err) || err != nil {
				return
			}
			next = message.Sequence + 1
		}
	}
}

// Deletion is what a server does with the bytes of a message that it deletes.
type Deletion bool

const (
	// Unlist leaves them in their file.
	Unlist Deletion = false
	// Overwrite writes that file anew, for each message.
	Overwrite Deletion = true
)

// Delete removes a message, unless it has gone already.
func (c *Conn) Delete(ctx context.Context, stream jetstream.Stream, sequence uint64, how Deletion) error {
	remove := stream.DeleteMsg
	if how == Overwrite {
		remove = stream.SecureDeleteMsg
	}
	return c.Retry(ctx, func(ctx context.Context) error {
		err := remove(ctx, sequence)
		if errors.Is(err, jetstream.ErrMsgDeleteUnsuccessful) {
			if _, lookup := stream.GetMsg(ctx, sequence); errors.Is(lookup, jetstream.ErrMsgNotFound) {
				return nil // It has expired, or an earlier try went through.
			}
		}
		return err
	})
}

// DeleteSubject removes all the messages of a subject.
func (c *Conn) DeleteSubject(ctx context.Context, stream jetstream.Stream, subject string, how Deletion) error {
	if how == Unlist {
		return c.Retry(ctx, func(ctx context.Context) error { return stream.Purge(ctx, jetstream.WithPurgeSubject(subject)) })
	}
	for message, err := range c.Walk(ctx, stream, subject, 1) {
		if err == nil {
			err = c.Delete(ctx, stream, message.Sequence, how)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Object is what a bucket holds under one name.
type Object struct {
	Name string
	// Whole is false for chunks that no description names: an upload that goes on, was cut short, or lost to another of the same content.
	Whole bool
	// Stored is when its last message was, by the server's clock.
	Stored time.Time

	chunks string
}

// List returns all that the bucket holds.
func (b *Bucket) List(ctx context.Context) (objects []Object, err error) {
	stream, err := b.Stream(ctx)
	if err != nil {
		return nil, err
	}
	// The chunks come first, so that an upload which ends meanwhile is found whole.
	var info *jetstream.StreamInfo
	err = b.conn.Retry(ctx, func(ctx context.Context) (err error) {
		info, err = stream.Info(ctx, jetstream.WithSubjectFilter(wire.ChunkPrefix(b.name)+">"))
		return err
	})
	if err != nil {
		return nil, err
	}
	unnamed := info.State.Subjects
	for message, err := range b.conn.Walk(ctx, stream, wire.InfoPrefix(b.name)+">", 1) {
		if err != nil {
			return nil, err
		}
		var description jetstream.ObjectInfo
		if json.Unmarshal(message.Data, &description) == nil {
			object := Object{Name: description.Name, Whole: true, Stored: message.Time, chunks: wire.ChunkSubject(b.name, description.NUID)}
			objects = append(objects, object)
			delete(unnamed, object.chunks)
		}
	}
	for chunks := range unnamed {
		last, err := b.conn.Last(ctx, stream, chunks)
		if err != nil {
			return nil, err
		}
		if last != nil {
			objects = append(objects, Object{Name: wire.LastToken(chunks), Stored: last.Time, chunks: chunks})
		}
	}
	return objects, nil
}

// Delete removes an object of List. The description goes first, so that nobody finds half an object.
func (b *Bucket) Delete(ctx context.Context, object Object, how Deletion) error {
	stream, err := b.Stream(ctx)
	if err == nil && object.Whole {
		err = b.conn.DeleteSubject(ctx, stream, wire.InfoSubject(b.name, object.Name), how)
	}
	if err != nil {
		return err
	}
	return b.conn.DeleteSubject(ctx, stream, object.chunks, how)
}

// Prune removes the objects that are not needed.
func (b *Bucket) Prune(ctx context.Context, needed map[string]bool) error {
	objects, err := b.List(ctx)
	for _, object := range objects {
		if err == nil && object.Whole && !needed[object.Name] {
			err = b.Delete(ctx, object, Unlist)
		}
	}
	return err
}
