package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/archive"
	"terraform.local/tfsystem/broker/internal/durable"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/natsserver"
	"terraform.local/tfsystem/broker/internal/wire"
)

// Read calls each with the events past seen that match one of the subjects, or with all if there are none.
// conn leads to the store's server, or a copy's. It reports missing events last.
func (s Store) Read(ctx context.Context, conn *natsconn.Conn, subjects []string, seen archive.Seen, each func(archive.Record) error) error {
	asking, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	stream, err := conn.JS.Stream(asking, wire.EventsStream)
	if err != nil {
		return err
	}
	position := archive.Position{Stream: s.streamID(stream.CachedInfo())}
	if stream.CachedInfo().State.LastSeq <= seen[position.Stream] {
		return nil
	}
	consumer, err := stream.CreateConsumer(asking, jetstream.ConsumerConfig{
		FilterSubjects: subjects, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: seen[position.Stream] + 1,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, InactiveThreshold: natsconn.RequestTimeout,
	})
	if err != nil {
		return err
	}
	defer stream.DeleteConsumer(asking, consumer.CachedInfo().Name) //nolint:errcheck // It also expires.
	last, err := lastReadable(asking, stream)
	if err != nil {
		return err
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(natsconn.PullBytes))
	if err != nil {
		return err
	}
	defer messages.Stop()
	count, want := uint64(0), consumer.CachedInfo().NumPending
	for ; count < want && position.Sequence < last; count++ {
		message, metadata, err := next(ctx, messages)
		if err != nil {
			return fmt.Errorf("reading %s after event %d: %w", s, position.Sequence, err)
		}
		expires, _ := time.Parse(time.RFC3339, message.Headers().Get(wire.ExpiresHeader))
		if record, isEvent := position.Advance(metadata.Sequence.Stream, message.Subject(), message.Data(), expires); isEvent {
			if err := each(record); err != nil {
				return err
			}
		}
	}
	state := stream.CachedInfo().State
	return s.checkCount(state.Msgs-(want-count), state.LastSeq)
}

// lastReadable returns where a read must stop. A consumer passes over damaged messages without a word, and would wait after the last.
func lastReadable(ctx context.Context, stream jetstream.Stream) (uint64, error) {
	info, err := stream.Info(ctx)
	if err != nil {
		return 0, err
	}
	for last := info.State.LastSeq; last > 0; last-- {
		if _, err := stream.GetMsg(ctx, last); !isUnreadable(err) {
			return last, err
		}
	}
	return 0, nil
}

func next(ctx context.Context, messages jetstream.MessagesContext) (jetstream.Msg, *jetstream.MsgMetadata, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	message, err := messages.Next(jetstream.NextContext(ctx))
	if err != nil {
		return nil, nil, err
	}
	metadata, err := message.Metadata()
	return message, metadata, err
}

// streamID is the same wherever the store's events are read from, and differs from that of any other store.
func (s Store) streamID(info *jetstream.StreamInfo) uint64 {
	id := fnv.New64a()
	_, _ = id.Write([]byte(filepath.Base(string(s))))
	if s.isLegacy() { // An older release would use the number again.
		return id.Sum64() ^ uint64(info.Created.UnixNano())
	}
	return id.Sum64()
}

// ServeCopy runs a server on a copy of the store in scratch, and then deletes that. On the store itself it would cut off what is damaged.
func (s Store) ServeCopy(ctx context.Context, scratch string, use func(context.Context, *natsconn.Conn) error) error {
	defer os.RemoveAll(scratch)
	count := s.count() // Before the copy, since the store may be growing.
	if err := copyTree(ctx, s.file(natsd.JetStreamStoreDir), filepath.Join(scratch, natsd.JetStreamStoreDir)); err != nil {
		return err
	}
	node, err := natsserver.StartEmbedded(scratch, nil)
	if err != nil {
		return err
	}
	defer node.Stop()
	return node.Conn.While(ctx, func(ctx context.Context) error {
		if err := CreateStreams(ctx, node.Conn); err != nil {
			return fmt.Errorf("opening %s: %w", s, err)
		}
		return cmp.Or(use(ctx, node.Conn), s.checkCount(node.Conn.Events.CachedInfo().State.Msgs, count))
	})
}

// transitName leaves uploads out of copies and syncs. That only saves time, so nothing breaks if NATS names its folders otherwise.
var transitName = wire.BucketStream(wire.TransitBucket)

// copyTree passes over the files that a running server deletes meanwhile.
func copyTree(ctx context.Context, from, to string) error {
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		switch target := to + strings.TrimPrefix(path, from); {
		case err != nil:
		case entry.Name() == transitName:
			return fs.SkipDir
		case entry.IsDir():
			err = os.MkdirAll(target, 0o700)
		default:
			var content []byte
			if content, err = os.ReadFile(path); err == nil {
				err = os.WriteFile(target, content, 0o600)
			}
		}
		if errors.Is(err, fs.ErrNotExist) && !durable.Exists(path) {
			return nil
		}
		return cmp.Or(err, ctx.Err())
	})
}

// count returns how many events the store must have at least.
func (s Store) count() (count uint64) {
	path := s.file(countFile)
	if s.isLegacy() {
		path = filepath.Join(s.file(legacyStreams), wire.EventsStream, countFile)
	}
	text, _ := os.ReadFile(path)
	count, _ = strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64)
	return count
}

func (s Store) checkCount(found, want uint64) error {
	if found < want {
		return archive.Damage(string(s), fmt.Errorf("it should have %d events, and %d can be read", want, found))
	}
	return nil
}

// checkContent reports damage to the content bucket, from which nothing is ever deleted either.
func (s Store) checkContent(ctx context.Context, conn *natsconn.Conn) error {
	stream, err := conn.Content.Stream(ctx)
	for sequence := uint64(1); err == nil && sequence <= stream.CachedInfo().State.LastSeq; sequence++ {
		if _, err = stream.GetMsg(ctx, sequence); isUnreadable(err) {
			return archive.Damage(string(s), errors.New("some of its sealed content cannot be read"))
		}
	}
	return err
}

// isUnreadable reports whether a server has answered that it cannot get a message.
func isUnreadable(err error) bool {
	_, refused := errors.AsType[*jetstream.APIError](err)
	return refused || errors.Is(err, jetstream.ErrMsgNotFound)
}
