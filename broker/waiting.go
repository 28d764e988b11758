package broker

import (
	"encoding/json"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"terraform.local/tfsystem/schemas"
)

const (
	// slowStep is how long a job is at one step before the log is told.
	slowStep = 2 * time.Second
	// waitsPerSecond bounds those events when a whole fleet is slow.
	waitsPerSecond = 50
)

// stepper records what a job is waiting for, if that takes long.
type stepper struct {
	mu    sync.Mutex
	timer *time.Timer
}

func newWaitBudget() *rate.Limiter { return rate.NewLimiter(waitsPerSecond, 10*waitsPerSecond) }

// Await says what the job does next. Unlike the other methods, it may be called concurrently.
func (d *Delivery) Await(step schemas.Step) {
	d.steps.mu.Lock()
	defer d.steps.mu.Unlock()
	if d.steps.timer != nil {
		d.steps.timer.Stop()
	}
	var timer *time.Timer
	timer = time.AfterFunc(slowStep, func() {
		d.steps.mu.Lock()
		defer d.steps.mu.Unlock()
		if d.steps.timer != timer {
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
			d.queue.link.post(d.queue.link.eventMessage(eventSubject(&d.Job, event.Type), data, expiry(&event, false)))
		}
	})
	d.steps.timer = timer
}

func (s *stepper) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
	}
	s.timer = nil
}
