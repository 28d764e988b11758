package record

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"terraform.local/tfsystem/jobs"
	"terraform.local/tfsystem/schemas"
)

// slowReader is a host's record whose answers to reads arrive late, which no real host can be made to do on cue.
type slowReader struct {
	jobs.Host
	mu   sync.Mutex
	text []byte
}

func (h *slowReader) Append(_ context.Context, _ string, data []byte, from int64) ([]byte, error) {
	h.mu.Lock()
	h.text = append(h.text, data...)
	tail := slices.Clone(h.text[from:])
	h.mu.Unlock()
	if data == nil {
		time.Sleep(time.Second)
	}
	return tail, nil
}

func TestAJobSeesItsOwnLineWhileAnotherReadsTheRecordAnew(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := access{Store: NewStore(true), host: &slowReader{}}
		if err := a.open(t.Context(), 0); err != nil {
			t.Fatal(err)
		}
		var reading sync.WaitGroup
		reading.Go(func() { _ = a.reload(t.Context()) })
		synctest.Wait()
		err := a.commit(t.Context(), resetIfDamaged, func(d *draft) error {
			*d.editResource("own") = resource{ResourceName: schemas.ResourceName{ID: "own"}, Stamp: 1}
			return nil
		})
		reading.Wait()
		if err != nil || a.log.Resources["own"] == nil {
			t.Errorf("the record has %v after %v", a.log.Resources, err)
		}
	})
}

func TestAWorkerThatLostItsJobDoesNotCountTheChangeAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		host, moved := &slowReader{}, errors.New("the job has moved")
		count := func(d *draft) error {
			d.editResource("own").Stamp++
			return nil
		}
		successor, cutOff := access{Store: NewStore(true), host: host}, access{Store: NewStore(true), host: host}
		// The successor does all its work while the first line is on its way.
		cutOff.fence = func(ctx context.Context) error {
			if len(host.text) > 0 {
				return moved
			}
			return successor.commit(ctx, resetIfDamaged, count)
		}
		if err := cutOff.commit(t.Context(), resetIfDamaged, count); !errors.Is(err, moved) {
			t.Errorf("got %v", err)
		}
		if err := successor.reload(t.Context()); err != nil || successor.log.Resources["own"].Stamp != 1 {
			t.Errorf("the record has %+v, %v", successor.log.Resources["own"], err)
		}
	})
}
