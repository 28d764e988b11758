package scrub

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/broker/internal/natsserver"
	"terraform.local/tfsystem/broker/internal/wire"
)

const firstBlock = block(streamsDir + "/" + wire.EventsStream + "/msgs/1.blk")

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// store has a real server keep numbered messages, every other one with a header, and delete each third.
func store(t testing.TB, count int) (folder, *natsserver.Server, jetstream.Stream) {
	dir := t.TempDir()
	node, err := natsserver.StartEmbedded(dir, nil)
	must(t, err)
	t.Cleanup(node.Stop)
	stream, err := node.Conn.JS.CreateStream(t.Context(), wire.EventsConfig())
	must(t, err)
	for n := 1; n <= count; n++ {
		message := natsconn.NewMessage(wire.EventsPrefix+"a", payload(n))
		if n%2 == 0 {
			message.Header.Set("Some", "header")
		}
		must(t, node.Conn.Publish(t.Context(), message))
		if n%3 == 0 {
			must(t, stream.DeleteMsg(t.Context(), uint64(n)))
		}
	}
	return folder(dir), node, stream
}

func payload(n int) []byte { return fmt.Appendf(nil, "<message %d>", n) }

// expectScrubbed starts a server without its index, which then cuts off a block at the first record that is not sound.
func expectScrubbed(t *testing.T, f folder, count int) {
	t.Helper()
	must(t, os.RemoveAll(f.file(streamsDir+"/"+wire.EventsStream+"/"+indexFile)))
	node, err := natsserver.StartEmbedded(string(f), nil)
	must(t, err)
	defer node.Stop()
	stream, err := node.Conn.JS.Stream(t.Context(), wire.EventsStream)
	must(t, err)
	content, err := os.ReadFile(f.file(string(firstBlock)))
	must(t, err)
	for n := 1; n <= count; n++ {
		message, err := stream.GetMsg(t.Context(), uint64(n))
		if n%3 == 0 && (bytes.Contains(content, payload(n)) || !errors.Is(err, jetstream.ErrMsgNotFound)) {
			t.Errorf("message %d is still there: %v", n, err)
		}
		if n%3 != 0 && (err != nil || !bytes.Equal(message.Data, payload(n))) {
			t.Errorf("message %d is lost: %v", n, err)
		}
	}
}

func TestOnlyDeletedMessagesAreBlanked(t *testing.T) {
	for _, count := range []int{9, 10, 3 * natsconn.Burst} { // The last is counted by a consumer.
		f, node, _ := store(t, count)
		must(t, replica{node.NATS, node.Conn, f, wire.EventsStream}.scrub(t.Context()))
		node.Stop()
		expectScrubbed(t, f, count)
	}
}

func TestAHalfWrittenRecordIsFinishedAtTheNextStart(t *testing.T) {
	f, node, _ := store(t, 7)
	node.Stop()
	path := f.file(string(firstBlock))
	content, err := os.ReadFile(path)
	must(t, err)
	must(t, os.WriteFile(path, bytes.Replace(content, payload(3), append(make([]byte, 5), payload(3)[5:]...), 1), 0o600))
	if err := f.scrubBlock(firstBlock, func(sequence uint64) bool { return sequence == 3 }); !errors.Is(err, errFormat) {
		t.Errorf("a record with a wrong checksum: %v", err)
	}
	journal, err := json.Marshal(blanking{firstBlock, []uint64{3, 6}})
	must(t, errors.Join(err, os.WriteFile(f.file(journalFile), journal, 0o600)))
	left := []string{f.file(journalFile), path + ".tmp", strings.TrimSuffix(path, "blk") + "new"}
	for _, draft := range left[1:] {
		must(t, os.WriteFile(draft, content, 0o600))
	}
	must(t, Recover(string(f)))
	expectScrubbed(t, f, 7)
	if i := slices.IndexFunc(left, func(path string) bool { _, err := os.Stat(path); return err == nil }); i >= 0 {
		t.Errorf("%s is left", left[i])
	}
}

func TestACompressedBlockIsRefused(t *testing.T) {
	f, node, stream := store(t, 4)
	config := stream.CachedInfo().Config
	must(t, node.Conn.JS.DeleteStream(t.Context(), config.Name))
	config.Compression, config.MaxBytes = jetstream.S2Compression, 100_000 // That makes the blocks small.
	stream, err := node.Conn.JS.CreateStream(t.Context(), config)
	must(t, err)
	for range 3 {
		must(t, node.Conn.Publish(t.Context(), natsconn.NewMessage(wire.EventsPrefix+"a", make([]byte, 12_000))))
	}
	must(t, stream.SecureDeleteMsg(t.Context(), 2)) // The server compresses a block that it rewrites.
	if err := (replica{node.NATS, node.Conn, f, wire.EventsStream}).scrub(t.Context()); !errors.Is(err, errFormat) {
		t.Errorf("got %v", err)
	}
}

func FuzzParseBlock(f *testing.F) {
	dir, _, _ := store(f, 4)
	content, err := os.ReadFile(dir.file(string(firstBlock)))
	must(f, err)
	f.Add(content)
	f.Fuzz(func(t *testing.T, content []byte) {
		records, _ := parseBlock(content)
		end := 0
		for _, r := range records {
			if r.offset < end || !bytes.HasPrefix(content[r.offset:], r.whole) || len(r.subject)+len(r.payload) > len(r.whole)-headSize-checksumSize {
				t.Fatalf("%+v, after a record that ends at %d", r, end)
			}
			end = r.offset + len(r.whole)
		}
	})
}
