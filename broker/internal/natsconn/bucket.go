package natsconn

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/seal"
	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

const (
	// ChunkSize is what each reader of an object holds in memory.
	ChunkSize = 128_000
	// chunksInFlight is the window of an upload.
	chunksInFlight = 16
)

// Bucket is a NATS object store, which an embedded queue makes when it is first needed. It moves
// chunks itself, in the standard layout, because the library's Put and Get each
// buffer as much as the faster side can produce.
type Bucket struct {
	conn *Conn
	name string

	mu     sync.Mutex
	opened jetstream.Stream
}

func (b *Bucket) Stream(ctx context.Context) (_ jetstream.Stream, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.opened == nil {
		b.opened, err = b.conn.Stream(ctx, wire.BucketStream(b.name))
	}
	return b.opened, err
}

// Put stores an object, unless its name is taken. If it fails, it leaves nothing in transit.
func (b *Bucket) Put(ctx context.Context, object string, content io.Reader) error {
	// In transit names are random. Elsewhere two workers may store one object at once, and their chunks must not mix.
	inTransit, chunks := b.name == wire.TransitBucket, object
	if !inTransit {
		chunks = wire.NewID()
	}
	err := b.conn.While(ctx, func(ctx context.Context) error {
		if _, err := b.Stream(ctx); err != nil {
			return err
		}
		info, err := b.putChunks(ctx, chunks, content)
		if err != nil {
			return err
		}
		info.Name = object
		data, err := json.Marshal(info)
		if err == nil {
			err = b.conn.Publish(ctx, IfLast(0, NewMessage(wire.InfoSubject(b.name, object), data)))
		}
		return err
	})
	if errors.Is(err, ErrConflict) {
		return nil
	}
	if err != nil && inTransit {
		_ = b.Remove(context.WithoutCancel(ctx), object) // The first error says more.
	}
	return err
}

func (b *Bucket) putChunks(ctx context.Context, name string, content io.Reader) (info jetstream.ObjectInfo, err error) {
	info = jetstream.ObjectInfo{Bucket: b.name, NUID: wire.Token(name)}
	hash := sha256.New()
	var chunk bytes.Buffer
	var sent []Pending
	for more := true; more && err == nil; {
		chunk.Reset()
		_, err = chunk.ReadFrom(io.LimitReader(content, ChunkSize))
		if err = cmp.Or(err, ctx.Err()); err == nil && chunk.Len() > 0 {
			sent = append(sent, b.conn.Post(b.conn.UniqueMessage(wire.ChunkSubject(b.name, name), fmt.Sprint(name, "-", info.Chunks), chunk.Bytes())))
			hash.Write(chunk.Bytes())
			info.Size, info.Chunks = info.Size+uint64(chunk.Len()), info.Chunks+1
		} else {
			more = false
		}
		for ; len(sent) > b.conn.uploadWindow || len(sent) > 0 && (!more || err != nil); sent = sent[1:] {
			err = cmp.Or(err, b.conn.Confirm(ctx, sent[0]))
		}
	}
	info.Digest = jetstream.GetObjectDigestValue(hash)
	return info, err
}

// Open fails with jetstream.ErrMsgNotFound unless the whole object is there.
func (b *Bucket) Open(ctx context.Context, object string) (io.Reader, error) {
	stream, err := b.Stream(ctx)
	if err != nil {
		return nil, err
	}
	// The first description counts, so that nobody can replace an object.
	reader := &objectReader{ctx: ctx, conn: b.conn, stream: stream, subject: wire.InfoSubject(b.name, object)}
	if err := reader.fetch(); err != nil {
		return nil, fmt.Errorf("object %.60q: %w", object, err)
	}
	var info jetstream.ObjectInfo
	if err := json.Unmarshal(reader.unread, &info); err != nil {
		return nil, err
	}
	return &objectReader{ctx: ctx, conn: b.conn, stream: stream, subject: wire.ChunkSubject(b.name, info.NUID), chunksLeft: info.Chunks}, nil
}

// Remove is for objects in transit. It does not wait for a broker that is away.
func (b *Bucket) Remove(ctx context.Context, object string) error {
	ctx, cancel := context.WithTimeout(ctx, b.conn.ackTimeout)
	defer cancel()
	return b.conn.While(ctx, func(ctx context.Context) error {
		stream, err := b.Stream(ctx)
		if err != nil {
			return err
		}
		return errors.Join(
			stream.Purge(ctx, jetstream.WithPurgeSubject(wire.InfoSubject(b.name, object))),
			stream.Purge(ctx, jetstream.WithPurgeSubject(wire.ChunkSubject(b.name, object))),
		)
	})
}

// Spill moves a box of a session into the bucket if it is larger than limit.
func (b *Bucket) Spill(ctx context.Context, session string, sealed *schemas.Sealed, limit int) error {
	if len(sealed.Data) <= limit {
		return nil
	}
	data := sealed.Data
	sealed.Data, sealed.Object = nil, wire.NewTransitName(session)
	return b.putBytes(ctx, sealed.Object, data)
}

// putBytes is Put for what thousands of jobs may store at once.
func (b *Bucket) putBytes(ctx context.Context, object string, data []byte) error {
	return b.conn.withBuffer(ctx, min(len(data), chunksInFlight*ChunkSize), func() error { return b.Put(ctx, object, bytes.NewReader(data)) })
}

// PutIfAbsent asks for the content only if the bucket lacks the object.
func (b *Bucket) PutIfAbsent(ctx context.Context, object string, content func() []byte) error {
	if _, err := b.Open(ctx, object); !errors.Is(err, jetstream.ErrMsgNotFound) {
		return err
	}
	return b.putBytes(ctx, object, content())
}

// Unseal opens a box, wherever it is.
func (b *Bucket) Unseal(ctx context.Context, key *seal.Key, sealed *schemas.Sealed) ([]byte, error) {
	if sealed.Object == "" {
		return key.Open(sealed.Data, sealed.Sender)
	}
	object, err := b.Open(ctx, sealed.Object)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(object)
	if err != nil {
		return nil, err
	}
	return key.Open(data, sealed.Sender)
}

// objectReader asks for one chunk at a time, so a slow reader holds no more than that.
type objectReader struct {
	ctx        context.Context
	conn       *Conn
	stream     jetstream.Stream
	subject    string
	chunksLeft uint32
	sequence   uint64
	unread     []byte
}

func (r *objectReader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.chunksLeft == 0 {
			return 0, io.EOF
		}
		if err := r.conn.withBuffer(r.ctx, ChunkSize, r.fetch); err != nil {
			return 0, err
		}
		r.chunksLeft--
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *objectReader) fetch() error {
	return r.conn.Retry(r.ctx, func(ctx context.Context) error {
		chunk, err := r.stream.GetMsg(ctx, r.sequence+1, jetstream.WithGetMsgSubject(r.subject))
		if err == nil {
			r.unread, r.sequence = chunk.Data, chunk.Sequence
		}
		return err
	})
}

// Get returns a whole object, or nil if there is none.
func (b *Bucket) Get(ctx context.Context, object string) ([]byte, error) {
	reader, err := b.Open(ctx, object)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
