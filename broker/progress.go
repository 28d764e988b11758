package broker

import (
	"encoding/json"
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	"terraform.local/tfsystem/broker/internal/wire"
	"terraform.local/tfsystem/schemas"
)

const (
	// outputPiece is the most text that one event carries.
	outputPiece = 64 << 10
	// outputDelay is how long text waits for more, so that a chatty command does not cost an event a line.
	outputDelay = 250 * time.Millisecond
)

// Record adds a command's output to the history, as far as the job's Secrecy allows.
func (d *Delivery) Record(stream schemas.Stream, data []byte) {
	if d.Secrecy() != schemas.KeepNothing {
		d.output.write(stream, data)
	}
}

func (d *Delivery) publishOutput(output schemas.Output) {
	conn := d.queue.conn
	event := d.newEvent(schemas.Printed)
	if d.Secrecy() == schemas.KeepSealed {
		output.Text, output.SealedText = "", d.queue.keys.Load().pool.Commands.SealToSelf([]byte(output.Text))
	}
	event.Output = &output
	if err := conn.Record(d.owned, &d.Job, &event, true); err != nil && d.owned.Err() == nil {
		conn.Fail(fmt.Errorf("%s: the output of job %s cannot be recorded: %w", d.Job.Target.Host, d.Job.ID, err))
	}
}

// recorder gathers output into pieces, and never cuts a character in two.
type recorder struct {
	publish func(schemas.Output)

	mu      sync.Mutex
	pending map[schemas.Stream][]byte
	sent    map[schemas.Stream]int64
	timer   *time.Timer
	closed  bool
}

func (r *recorder) write(stream schemas.Stream, data []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return
	}
	if r.pending == nil {
		r.pending, r.sent = map[schemas.Stream][]byte{}, map[schemas.Stream]int64{}
	}
	r.pending[stream] = append(r.pending[stream], data...)
	for len(r.pending[stream]) >= outputPiece {
		r.send(stream, wholeCharacters(r.pending[stream][:outputPiece]))
	}
	if r.timer == nil {
		r.timer = time.AfterFunc(outputDelay, func() { r.flush(false) })
	}
}

// close publishes what is left, so that the outcome is the job's last event.
func (r *recorder) close() { r.flush(true) }

func (r *recorder) flush(final bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.timer != nil {
		r.timer.Stop()
	}
	r.timer, r.closed = nil, r.closed || final
	for _, stream := range []schemas.Stream{schemas.Stdout, schemas.Stderr} {
		if r.closed {
			r.send(stream, len(r.pending[stream]))
		} else {
			r.send(stream, wholeCharacters(r.pending[stream]))
		}
	}
}

func (r *recorder) send(stream schemas.Stream, size int) {
	if size > 0 {
		r.publish(schemas.Output{Stream: stream, Offset: r.sent[stream], Text: string(r.pending[stream][:size])})
		r.pending[stream] = r.pending[stream][size:]
		r.sent[stream] += int64(size)
	}
}

// wholeCharacters is the length of text without a character that is cut off at its end.
func wholeCharacters(text []byte) int {
	for start := max(0, len(text)-utf8.UTFMax+1); start < len(text); start++ {
		if !utf8.FullRune(text[start:]) {
			return start
		}
	}
	return len(text)
}

const (
	// slowStep is how long a job is at one step before the history is told.
	slowStep = 2 * time.Second
	// waitsPerSecond bounds those events when a whole fleet is slow.
	waitsPerSecond = 50
)

// waitReporter records what a job is waiting for, if that takes long.
type waitReporter struct {
	mu    sync.Mutex
	timer *time.Timer
}

// Await says what the job does next.
func (d *Delivery) Await(step schemas.Step) {
	d.waits.mu.Lock()
	defer d.waits.mu.Unlock()
	if d.waits.timer != nil {
		d.waits.timer.Stop()
	}
	var timer *time.Timer
	timer = time.AfterFunc(slowStep, func() {
		d.waits.mu.Lock()
		defer d.waits.mu.Unlock()
		if d.waits.timer != timer {
			return
		}
		if !d.queue.waitBudget.Allow() {
			timer.Reset(slowStep)
			return
		}
		event := d.newEvent(schemas.Waiting)
		event.Wait = &schemas.Wait{For: step}
		if data, err := json.Marshal(event); err == nil {
			// It is only a hint, so the job does not wait to hear that it is stored.
			d.queue.conn.Post(d.queue.conn.EventMessage(wire.EventSubject(&d.Job, event.Type), event.Type, data, wire.Expiry(&event, false)))
		}
	})
	d.waits.timer = timer
}

func (s *waitReporter) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
	}
	s.timer = nil
}
