package shell

import (
	"bufio"
	"cmp"
	"context"
	"sync"

	"terraform.local/tfsystem/schemas"
	"terraform.local/tfsystem/schemas/wait"
	"terraform.local/tfsystem/worker/internal/remote/session"
)

// A listener collects the replies to some scripts from both streams of a session.
type listener struct {
	// done is closed when all replies are in, or the session has ended.
	done chan struct{}

	mu             sync.Mutex
	stdout, stderr []capture
	words          []string
	tee            func(schemas.Stream, []byte)
	err            error
	detached       bool
}

// listen reads count replies that each end in mark, keeping up to limit bytes of each stream.
func (c *Conn) listen(mark marker, count, limit int, tee func(schemas.Stream, []byte)) *listener {
	l := &listener{
		done: make(chan struct{}), tee: tee,
		stdout: make([]capture, count), stderr: make([]capture, count), words: make([]string, count),
	}
	for i := range count {
		l.stdout[i].limit, l.stderr[i].limit = limit, limit
	}
	go func() {
		var streams sync.WaitGroup
		streams.Go(func() { l.read(c.Errors, schemas.Stderr, mark, l.stderr) })
		l.read(c.Stdout, schemas.Stdout, mark, l.stdout)
		streams.Wait()
		close(l.done)
	}()
	return l
}

func (l *listener) read(from *bufio.Reader, stream schemas.Stream, mark marker, into []capture) {
	for i := range into {
		words, err := mark.scan(from, func(data []byte) {
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.detached {
				return
			}
			if kept := into[i].keep(data); len(kept) > 0 && l.tee != nil {
				l.tee(stream, kept)
			}
		})
		l.mu.Lock()
		if err != nil {
			l.err = session.ErrLost
		} else if stream == schemas.Stdout {
			l.words[i] = words
		}
		l.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// await returns the replies, or with an error as much of them as has come. The tee is not called after it.
func (l *listener) await(ctx context.Context) (replies []reply, err error) {
	err = wait.For(ctx, l.done)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.detached = true
	for i, words := range l.words {
		replies = append(replies, newReply(&l.stdout[i], &l.stderr[i], words))
	}
	return replies, cmp.Or(err, l.err)
}
