package broker

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/schemas"
)

const (
	transitBucket = "SYSTEM_TRANSIT"
	contentBucket = "SYSTEM_CONTENT"

	// chunkSize is what each reader of an object holds in memory.
	chunkSize = 128_000
	// chunksInFlight is the window of an upload.
	chunksInFlight = 16
)

// bucket is a NATS object store, which an embedded queue makes when it is first needed. It moves
// chunks itself, in the standard layout, because the library's Put and Get each
// buffer as much as the faster side can produce.
type bucket struct {
	link *link
	name string

	mu     sync.Mutex
	opened jetstream.Stream
}

func objectStream(bucket string) string { return "OBJ_" + bucket }

func infoPrefix(bucket string) string { return "$O." + bucket + ".M." }

func (b *bucket) chunkSubject(object string) string { return "$O." + b.name + ".C." + token(object) }

func (b *bucket) infoSubject(object string) string {
	return infoPrefix(b.name) + base64.URLEncoding.EncodeToString([]byte(object))
}

func (b *bucket) stream(ctx context.Context) (jetstream.Stream, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.opened != nil {
		return b.opened, nil
	}
	stream, err := b.link.stream(ctx, objectStream(b.name))
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = b.link.js.CreateStream(ctx, objectsConfig(b.name))
	}
	b.opened = stream
	return stream, err
}

// put stores an object, unless its name is taken. If it fails, it leaves nothing in transit.
func (b *bucket) put(ctx context.Context, object string, content io.Reader) error {
	// In transit names are random. Elsewhere two workers may store one object at once, and their chunks must not mix.
	inTransit, chunks := b.name == transitBucket, object
	if !inTransit {
		chunks = newID()
	}
	err := b.link.while(ctx, func(ctx context.Context) error {
		if _, err := b.stream(ctx); err != nil {
			return err
		}
		info, err := b.putChunks(ctx, chunks, content)
		if err != nil {
			return err
		}
		info.Name = object
		data, err := json.Marshal(info)
		if err == nil {
			err = b.link.publish(ctx, after(0, newMessage(b.infoSubject(object), data)))
		}
		return err
	})
	if errors.Is(err, errTaken) {
		return nil
	}
	if err != nil && inTransit {
		_ = b.remove(context.WithoutCancel(ctx), object) // The first error says more.
	}
	return err
}

func (b *bucket) putChunks(ctx context.Context, name string, content io.Reader) (info jetstream.ObjectInfo, err error) {
	info = jetstream.ObjectInfo{Bucket: b.name, NUID: token(name)}
	inFlight := chunksInFlight
	if b.link.shared {
		inFlight = 0 // A chunk that had to be sent again would land behind later ones.
	}
	hash := sha256.New()
	var chunk bytes.Buffer
	var sent []posting
	for more := true; more && err == nil; {
		chunk.Reset()
		_, err = chunk.ReadFrom(io.LimitReader(content, chunkSize))
		if err = cmp.Or(err, ctx.Err()); err == nil && chunk.Len() > 0 {
			sent = append(sent, b.link.post(b.link.identified(b.chunkSubject(name), fmt.Sprint(name, "-", info.Chunks), chunk.Bytes())))
			hash.Write(chunk.Bytes())
			info.Size, info.Chunks = info.Size+uint64(chunk.Len()), info.Chunks+1
		} else {
			more = false
		}
		for ; len(sent) > inFlight || len(sent) > 0 && (!more || err != nil); sent = sent[1:] {
			err = cmp.Or(err, b.link.confirm(ctx, sent[0]))
		}
	}
	info.Digest = jetstream.GetObjectDigestValue(hash)
	return info, err
}

// open fails with jetstream.ErrMsgNotFound unless the whole object is there.
func (b *bucket) open(ctx context.Context, object string) (*objectReader, error) {
	stream, err := b.stream(ctx)
	if err != nil {
		return nil, err
	}
	// The first description counts, so that nobody can replace an object.
	reader := &objectReader{ctx: ctx, link: b.link, stream: stream, subject: b.infoSubject(object)}
	if err := reader.fetch(); err != nil {
		return nil, fmt.Errorf("object %.60q: %w", object, err)
	}
	var info jetstream.ObjectInfo
	if err := json.Unmarshal(reader.unread, &info); err != nil {
		return nil, err
	}
	return &objectReader{ctx: ctx, link: b.link, stream: stream, subject: b.chunkSubject(info.NUID), chunksLeft: info.Chunks}, nil
}

// remove is for objects in transit. It does not wait for a broker that is away.
func (b *bucket) remove(ctx context.Context, object string) error {
	return b.removeAs(ctx, object, object)
}

func (b *bucket) removeAs(ctx context.Context, object, chunks string) error {
	ctx, cancel := context.WithTimeout(ctx, receiptWait(b.link.shared))
	defer cancel()
	return b.link.while(ctx, func(ctx context.Context) error {
		stream, err := b.stream(ctx)
		if err != nil {
			return err
		}
		return errors.Join(
			stream.Purge(ctx, jetstream.WithPurgeSubject(b.infoSubject(object))),
			stream.Purge(ctx, jetstream.WithPurgeSubject(b.chunkSubject(chunks))),
		)
	})
}

// spill moves a box into the bucket if it is larger than limit.
func (b *bucket) spill(ctx context.Context, sealed *schemas.Sealed, limit int) error {
	if len(sealed.Data) <= limit {
		return nil
	}
	data := sealed.Data
	sealed.Data, sealed.Object = nil, newID()
	return b.putBytes(ctx, sealed.Object, data)
}

// putBytes is put for what thousands of jobs may store at once.
func (b *bucket) putBytes(ctx context.Context, object string, data []byte) error {
	return b.link.carry(ctx, min(len(data), chunksInFlight*chunkSize), func() error { return b.put(ctx, object, bytes.NewReader(data)) })
}

// putUnlessThere asks for the content only if the bucket lacks the object.
func (b *bucket) putUnlessThere(ctx context.Context, object string, content func() ([]byte, error)) error {
	if _, err := b.open(ctx, object); !errors.Is(err, jetstream.ErrMsgNotFound) {
		return err
	}
	data, err := content()
	if err != nil {
		return err
	}
	return b.putBytes(ctx, object, data)
}

// unseal opens a box, wherever it is.
func (b *bucket) unseal(ctx context.Context, key *xkey, sealed *schemas.Sealed) ([]byte, error) {
	if sealed.Object == "" {
		return key.open(sealed.Data, sealed.Sender)
	}
	object, err := b.open(ctx, sealed.Object)
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(object)
	if err != nil {
		return nil, err
	}
	return key.open(data, sealed.Sender)
}

// objectReader asks for one chunk at a time, so a slow reader holds no more than that.
type objectReader struct {
	ctx        context.Context
	link       *link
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
		if err := r.link.carry(r.ctx, chunkSize, r.fetch); err != nil {
			return 0, err
		}
		r.chunksLeft--
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *objectReader) fetch() error {
	return r.link.persist(r.ctx, func(ctx context.Context) error {
		chunk, err := r.stream.GetMsg(ctx, r.sequence+1, jetstream.WithGetMsgSubject(r.subject))
		if err == nil {
			r.unread, r.sequence = chunk.Data, chunk.Sequence
		}
		return err
	})
}
