package record

import (
	"bytes"
	"context"
	"time"
)

// maxBatch is what one write can carry, so that no other writer's line comes in between.
const maxBatch = 32 << 10

// appendBatch is the lines that came while an append was under way. They share the next one, and its flush.
type appendBatch struct {
	lines [][]byte
	size  int
	// read is set once they have been sent.
	read *readResult
}

// readResult is a log that has taken in the end of the record. If current is false, the whole record must be read again.
type readResult struct {
	log     *log
	current bool
}

// write appends a line, and reports whether it counts.
func (a access) write(ctx context.Context, next line) (bool, error) {
	// The line rests on what was read before this, so it cannot count after one from a successor.
	if a.fence != nil {
		if err := a.fence(ctx); err != nil {
			return false, err
		}
	}
	read, err := a.send(ctx, a.enqueue(next.encode()))
	if err == nil && !read.current {
		err = a.reload(ctx)
	}
	if err != nil {
		return false, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	return read.log.counted[next.ID] || a.log.counted[next.ID], nil
}

func (s *Store) enqueue(line []byte) *appendBatch {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unsent == nil || s.unsent.size+len(line) > maxBatch {
		s.unsent = &appendBatch{}
	}
	s.unsent.lines, s.unsent.size = append(s.unsent.lines, line), s.unsent.size+len(line)
	return s.unsent
}

// send appends a batch, unless another of its jobs has. After a failure the next job tries again: no line counts twice.
func (a access) send(ctx context.Context, batch *appendBatch) (_ *readResult, err error) {
	if err := a.appending.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer a.appending.Release(1)
	a.mu.Lock()
	if a.unsent == batch {
		a.unsent = nil
	}
	a.mu.Unlock()
	if batch.read == nil {
		batch.read, err = a.exchange(ctx, bytes.Join(batch.lines, nil))
	}
	return batch.read, err
}

// exchange appends lines, if there are any, and reads on. The caller holds loading or appending, so the log stays the same.
func (a access) exchange(ctx context.Context, lines []byte) (*readResult, error) {
	a.mu.Lock()
	l, began := a.log, time.Now()
	// The overlap shows whether the file is still the one that was read.
	const overlap = 256
	known := len(l.text)
	from := max(0, known-overlap)
	a.mu.Unlock()

	tail, err := a.host.Append(ctx, a.file(), lines, int64(from))
	if err != nil {
		return nil, a.asFault(err, lines != nil)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	shared := min(len(l.text)-from, len(tail))
	if from+len(tail) < known || !bytes.Equal(l.text[from:from+shared], tail[:shared]) {
		return &readResult{log: l}, nil
	}
	l.feed(tail[shared:])
	if began.After(a.synced) {
		a.synced = began
	}
	return &readResult{log: l, current: true}, nil
}
