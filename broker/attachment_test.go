package broker_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"terraform.local/tfsystem/broker"
	"terraform.local/tfsystem/broker/embedded"
	bt "terraform.local/tfsystem/broker/internal/brokertest"
	"terraform.local/tfsystem/broker/internal/natsconn"
	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func storedBytes(t testing.TB, b *natsconn.Bucket) uint64 {
	t.Helper()
	stream, err := b.Stream(t.Context())
	bt.Must(t, err)
	info, err := stream.Info(t.Context())
	bt.Must(t, err)
	return info.State.Bytes
}

func expectNoTransit(t testing.TB, e *embedded.Broker) {
	t.Helper()
	if size := storedBytes(t, e.Queue().Conn().Transit); size != 0 {
		t.Errorf("%d bytes are left in transit", size)
	}
}

func TestAttachmentReachesEveryJob(t *testing.T) {
	t.Parallel()
	e := bt.Open(t, bt.NewDataDir(t))
	bt.Serve(t, e, func(d *broker.Delivery) broker.Ending {
		var got bytes.Buffer
		err := bt.CopyAttachment(d, &got)
		want, _ := io.ReadAll(bt.Noise(d.Job.Attachment.Size))
		return broker.Ending{Changed: bytes.Equal(got.Bytes(), want), Err: err}
	})
	for _, size := range []int64{0, 1, 64 << 10, 4 * 64 << 10, 3<<20 + 1} {
		r := bt.Request(kinds.Ping{}, bt.Numbered(3)...)
		var err error
		r.Attachment, err = e.Client().Upload(t.Context(), bt.Noise(size))
		bt.Must(t, err)
		for _, result := range bt.Do(t, e, r) {
			if result.Status != schemas.Changed || r.Attachment.Size != size {
				t.Errorf("%d bytes became %d: %s, %v", size, r.Attachment.Size, result.Status, result.Failure)
			}
		}
		bt.Must(t, e.Client().Discard(t.Context(), r.Attachment))
		expectNoTransit(t, e)
		if result := bt.Do(t, e, r)[0]; result.Failure == nil || result.Failure.Code != schemas.CodeInvalid {
			t.Errorf("a discarded attachment gave %v", result.Failure)
		}
	}
}

func TestDamagedAttachmentFailsItsJobAsInvalid(t *testing.T) {
	t.Parallel()
	e := bt.Open(t, bt.NewDataDir(t))
	bt.Serve(t, e, func(d *broker.Delivery) broker.Ending { return broker.Ending{Err: bt.CopyAttachment(d, io.Discard)} })
	r, transit := bt.Request(kinds.Ping{}, "web"), e.Queue().Conn().Transit
	var err error
	r.Attachment, err = e.Client().Upload(t.Context(), bt.Noise(200_000))
	bt.Must(t, err)
	stored, err := transit.Get(t.Context(), r.Attachment.Object)
	r.Attachment.Object = "cut-short"
	bt.Must(t, errors.Join(err, transit.Put(t.Context(), r.Attachment.Object, bytes.NewReader(stored[:150_000]))))
	bt.ExpectFailure(t, bt.Do(t, e, r)[0].Failure, schemas.CodeInvalid, "cannot read the job's attachment")
}

func TestFailedUploadLeavesNothing(t *testing.T) {
	t.Parallel()
	e := bt.Open(t, bt.NewDataDir(t))
	_, err := e.Client().Upload(t.Context(), io.MultiReader(bt.Noise(3<<20), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
	expectNoTransit(t, e)
}

// The server drops a client that asks for more at once than it will buffer.
func TestManyJobsMoveBulkAtOnce(t *testing.T) {
	t.Parallel()
	const hosts = 1000
	e := bt.Open(t, bt.NewDataDir(t))
	var arrived sync.WaitGroup
	arrived.Add(hosts)
	bulk := strings.Repeat("x", broker.MaxInline)
	bt.Serve(t, e, func(d *broker.Delivery) broker.Ending {
		arrived.Done()
		arrived.Wait()
		return broker.Ending{Err: bt.CopyAttachment(d, io.Discard), Before: bt.SecretState{Text: []byte(bulk)}}
	})
	r := bt.Request(kinds.Ping{}, bt.Numbered(hosts)...)
	var err error
	r.Attachment, err = e.Client().Upload(t.Context(), bt.Noise(300_000))
	bt.Must(t, err)
	bt.Must(t, e.Client().Do(t.Context(), []broker.Request{r}, func(result broker.Result) {
		if result.Failure != nil || len(result.Before) < len(bulk) {
			t.Fatalf("%s: %v, and a state of %d bytes", result.Target.Host, result.Failure, len(result.Before))
		}
	}))
}
