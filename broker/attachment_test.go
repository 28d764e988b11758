package broker

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/kinds"
)

func noise(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func storedBytes(t testing.TB, b *bucket) uint64 {
	t.Helper()
	stream, err := b.stream(t.Context())
	must(t, err)
	info, err := stream.Info(t.Context())
	must(t, err)
	return info.State.Bytes
}

func expectNoTransit(t testing.TB, e *Embedded) {
	t.Helper()
	if size := storedBytes(t, e.queue.link.transit); size != 0 {
		t.Errorf("%d bytes are left in transit", size)
	}
}

func copyAttachment(d *Delivery, to io.Writer) error {
	content, err := d.OpenAttachment(d.Context())
	if err != nil {
		return err
	}
	defer content.Close()
	_, err = io.Copy(to, content)
	return err
}

func TestAttachmentReachesEveryJob(t *testing.T) {
	t.Parallel()
	e := open(t, newDataDir(t))
	serve(t, e, func(d *Delivery) Ending {
		var got bytes.Buffer
		err := copyAttachment(d, &got)
		want, _ := io.ReadAll(noise(d.Job.Attachment.Size))
		return Ending{Changed: bytes.Equal(got.Bytes(), want), Err: err}
	})
	for _, size := range []int64{0, 1, frameSize - tagSize, 4 * (frameSize - tagSize), 3<<20 + 1} {
		r := request(kinds.Ping{}, numbered(3)...)
		var err error
		r.Attachment, err = e.Client().Upload(t.Context(), noise(size))
		must(t, err)
		for _, result := range do(t, e, r) {
			if result.Status != schemas.Changed || r.Attachment.Size != size {
				t.Errorf("%d bytes became %d: %s, %v", size, r.Attachment.Size, result.Status, result.Failure)
			}
		}
		must(t, e.Client().Discard(t.Context(), r.Attachment))
		expectNoTransit(t, e)
		if result := do(t, e, r)[0]; result.Failure == nil || result.Failure.Code != schemas.CodeInvalid {
			t.Errorf("a discarded attachment gave %v", result.Failure)
		}
	}
}

func TestFailedUploadLeavesNothing(t *testing.T) {
	t.Parallel()
	e := open(t, newDataDir(t))
	_, err := e.Client().Upload(t.Context(), io.MultiReader(noise(3<<20), iotest.ErrReader(io.ErrUnexpectedEOF)))
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
	expectNoTransit(t, e)
}

func TestDamagedAttachmentIsNoticed(t *testing.T) {
	t.Parallel()
	crypt := func(source io.Reader, encrypt bool) ([]byte, error) {
		reader, err := newFrameReader(source, make([]byte, 32), encrypt)
		must(t, err)
		return io.ReadAll(reader)
	}
	whole, err := crypt(noise(2*frameSize), true)
	must(t, err)
	rapid.Check(t, func(t *rapid.T) {
		at := rapid.OneOf(rapid.IntRange(0, len(whole)-1), rapid.SampledFrom([]int{frameSize, 2 * frameSize})).Draw(t, "at")
		damaged := bytes.Clone(whole)
		if rapid.Bool().Draw(t, "cut") {
			damaged = damaged[:at]
		} else {
			damaged[at]++
		}
		if _, err := crypt(bytes.NewReader(damaged), false); err == nil {
			t.Fatal("it was accepted")
		}
	})
}

// The server drops a client that asks for more at once than it will buffer.
func TestManyJobsMoveBulkAtOnce(t *testing.T) {
	t.Parallel()
	const hosts = 1000
	e := open(t, newDataDir(t))
	var arrived sync.WaitGroup
	arrived.Add(hosts)
	bulk := strings.Repeat("x", maxInline)
	serve(t, e, func(d *Delivery) Ending {
		arrived.Done()
		arrived.Wait()
		return Ending{Err: copyAttachment(d, io.Discard), Before: secretState{Text: []byte(bulk)}}
	})
	r := request(kinds.Ping{}, numbered(hosts)...)
	var err error
	r.Attachment, err = e.Client().Upload(t.Context(), noise(300_000))
	must(t, err)
	must(t, e.Client().Do(t.Context(), []Request{r}, func(result Result) {
		if result.Failure != nil || len(result.Before) < len(bulk) {
			t.Fatalf("%s: %v, and a state of %d bytes", result.Target.Host, result.Failure, len(result.Before))
		}
	}))
}
